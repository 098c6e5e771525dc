package com.acme.shop.queue;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.shop.Order;
import fixture.Loopback;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.dubbo.config.ReferenceConfig;
import org.springframework.amqp.core.BatchMessageListener;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;

/**
 * What scripts/bench sets beside the proxy: a batch listener that calls B, and then acknowledges. It is leaner
 * than one under `@RabbitListener`, as it has no message adapter and no converter to look for a type.
 * Arguments: the broker's port, the queue, B's port, and the size of a batch.
 */
public final class BenchListener implements BatchMessageListener {
    private static final int BATCHES_PREFETCHED = 4;
    private static final int CALL_TIMEOUT_MILLIS = 30_000;

    private final ObjectReader reader = new ObjectMapper().readerFor(Order.class);
    private final Intake intake;

    private BenchListener(Intake intake) {
        this.intake = intake;
    }

    public static void main(String[] args) throws Exception {
        Logging.onlyWarnings();
        ReferenceConfig<Intake> reference = new ReferenceConfig<>();
        reference.setInterface(Intake.class);
        reference.setUrl("dubbo://127.0.0.1:" + args[2] + "?prefer.serialization=hessian2");
        reference.setTimeout(CALL_TIMEOUT_MILLIS);
        Loopback.bootstrap("listener").reference(reference).start();

        int batch = Integer.parseInt(args[3]);
        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(
                new CachingConnectionFactory("127.0.0.1", Integer.parseInt(args[0])));
        container.setQueueNames(args[1]);
        container.setConsumerBatchEnabled(true);
        container.setBatchSize(batch);
        container.setPrefetchCount(BATCHES_PREFETCHED * batch);
        container.setMessageListener(new BenchListener(reference.get()));
        container.afterPropertiesSet();
        container.start();
        System.out.println("ready");
    }

    @Override
    public void onMessageBatch(List<Message> messages) {
        List<Order> orders = new ArrayList<>(messages.size());
        try {
            for (Message message : messages) {
                orders.add(reader.readValue(message.getBody()));
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (intake.push(orders).done.size() != orders.size()) {
            throw new IllegalStateException("B did not take every order");
        }
    }
}
