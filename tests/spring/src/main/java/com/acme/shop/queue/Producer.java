package com.acme.shop.queue;

import com.acme.shop.api.User;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import fixture.Commands;
import java.io.IOException;
import java.util.Map;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.rabbit.batch.SimpleBatchingStrategy;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.core.BatchingRabbitTemplate;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.converter.Jackson2JsonMessageConverter;
import org.springframework.amqp.support.postprocessor.DeflaterPostProcessor;
import org.springframework.amqp.support.postprocessor.GZipPostProcessor;
import org.springframework.amqp.support.postprocessor.ZipPostProcessor;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Publishes through Spring AMQP's templates. A command ends when the broker has confirmed all its messages. */
public final class Producer {
    private static final long PATIENCE_MILLIS = 100_000;
    private static final ObjectMapper MAPPER =
            new ObjectMapper().enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS);

    private enum Form { JSON, BEAN, TEXT, JAVA }

    private enum Compression { GZIP, ZIP, DEFLATE }

    private Producer() { }

    public static void main(String[] args) throws IOException {
        Logging.onlyWarnings();
        ThreadPoolTaskScheduler scheduler = new ThreadPoolTaskScheduler();
        scheduler.initialize();
        Commands.serve(Map.of("send", command -> send(command, scheduler)));
    }

    private static Object send(JsonObject command, TaskScheduler scheduler) {
        CachingConnectionFactory broker = new CachingConnectionFactory("127.0.0.1", command.get("port").getAsInt());
        broker.setPublisherConfirmType(CachingConnectionFactory.ConfirmType.SIMPLE);
        Form form = Commands.JSON.fromJson(command.get("form"), Form.class);
        RabbitTemplate template = template(command, form, scheduler);
        template.setConnectionFactory(broker);
        String queue = command.get("queue").getAsString();
        try {
            return template.invoke(scope -> {
                for (JsonElement value : command.getAsJsonArray("values")) {
                    template.convertAndSend(queue, payload(form, value));
                }
                if (template instanceof BatchingRabbitTemplate batching) {
                    batching.flush();
                }
                template.waitForConfirmsOrDie(PATIENCE_MILLIS);
                return null;
            });
        } finally {
            broker.destroy();
        }
    }

    private static RabbitTemplate template(JsonObject command, Form form, TaskScheduler scheduler) {
        Integer batch = Commands.JSON.fromJson(command.get("batch"), Integer.class);
        RabbitTemplate template = batch == null ? new RabbitTemplate() : new BatchingRabbitTemplate(
                new SimpleBatchingStrategy(batch, Integer.MAX_VALUE, PATIENCE_MILLIS), scheduler);
        if (form == Form.JSON || form == Form.BEAN) {
            template.setMessageConverter(new Jackson2JsonMessageConverter());
        }
        Compression compression = Commands.JSON.fromJson(command.get("compression"), Compression.class);
        if (compression != null) {
            template.setBeforePublishPostProcessors(compressor(compression));
        }
        return template;
    }

    private static MessagePostProcessor compressor(Compression compression) {
        return switch (compression) {
            case GZIP -> new GZipPostProcessor();
            case ZIP -> new ZipPostProcessor();
            case DEFLATE -> new DeflaterPostProcessor();
        };
    }

    private static Object payload(Form form, JsonElement value) {
        return switch (form) {
            case JSON -> read(value, Object.class);
            case BEAN, JAVA -> read(value, User.class);
            case TEXT -> value.isJsonPrimitive() ? value.getAsString() : value.toString();
        };
    }

    private static Object read(JsonElement value, Class<?> type) {
        try {
            return MAPPER.readValue(value.toString(), type);
        } catch (IOException error) {
            throw new IllegalArgumentException(error);
        }
    }
}
