package com.acme.streams;

import com.acme.proto.Streams.Chunk;
import com.acme.proto.Streams.Demand;
import org.apache.dubbo.common.stream.StreamObserver;

/** See streams.proto. */
public interface StreamService {
    Chunk fill(Demand demand);

    void download(Demand demand, StreamObserver<Chunk> replies);

    StreamObserver<Chunk> upload(StreamObserver<Chunk> replies);

    StreamObserver<Chunk> echo(StreamObserver<Chunk> replies);
}
