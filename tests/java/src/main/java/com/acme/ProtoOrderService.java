package com.acme;

import com.acme.proto.Orders.PushReply;
import com.acme.proto.Orders.PushRequest;

/** One protobuf parameter and a protobuf result make Triple send bare protobuf, as a generated stub does. */
public interface ProtoOrderService {
    PushReply push(PushRequest request);
}
