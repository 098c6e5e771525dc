package com.acme.shop.consumer;

import fixture.Commands;
import java.io.IOException;
import java.util.Map;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.builder.SpringApplicationBuilder;

/** A. `args` are Spring's. It starts on the command `start`, when stdout is no longer its log. */
@SpringBootApplication
@EnableDubbo
public class Front {
    private static volatile Clients clients;

    public static void main(String[] args) throws IOException {
        SpringApplicationBuilder application =
                new SpringApplicationBuilder(Front.class).properties("spring.config.name=consumer");
        Commands.serve(Map.of(
                "start", command -> {
                    clients = application.run(args).getBean(Clients.class);
                    return null;
                },
                "call", command -> clients.call(command.get("method").getAsString(), command.getAsJsonArray("args"))));
    }
}
