package com.acme.shop.queue;

import com.acme.PushResult;
import com.shop.Order;
import fixture.Commands;
import fixture.Loopback;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;

/** B behind a queue. Before it answers a call, it adds a line to a file that outlives the process. */
public final class Warehouse implements Intake {
    /** As a database would take, so that a fault is likely to meet a call under way. */
    private static final Duration TESTS_DELAY = Duration.ofMillis(20);

    private final OutputStream file;
    private final Function<List<Order>, String> toLine;
    private final Duration delay;

    Warehouse(String file, Function<List<Order>, String> toLine, Duration delay) throws IOException {
        this.file = new FileOutputStream(file, true);
        this.toLine = toLine;
        this.delay = delay;
    }

    /** For the tests: a line is the orders as JSON. */
    public static void main(String[] args) throws IOException {
        Logging.onlyWarnings();
        Commands.serve(Map.of("start", command -> {
            new Warehouse(command.get("file").getAsString(), Commands.JSON::toJson, TESTS_DELAY)
                    .export(command.get("port").getAsInt());
            return null;
        }));
    }

    void export(int port) throws ReflectiveOperationException {
        ProtocolConfig protocol = new ProtocolConfig("dubbo", port);
        protocol.setHost(Loopback.BIND_HOST);
        ServiceConfig<Intake> service = new ServiceConfig<>();
        service.setInterface(Intake.class);
        service.setRef(this);
        service.setScope("remote");
        Loopback.bootstrap("warehouse").protocol(protocol).service(service).start();
    }

    @Override
    public PushResult push(List<Order> orders) {
        PushResult result = new PushResult();
        for (Order order : orders) {
            if (order.quantity > 0) {
                result.done.add(order.id);
            } else {
                result.failed.put(order.id, "nothing is ordered");
            }
        }
        append(toLine.apply(orders.stream().filter(order -> order.quantity > 0).toList()));
        LockSupport.parkNanos(delay.toNanos());
        return result;
    }

    private synchronized void append(String line) {
        try {
            file.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
