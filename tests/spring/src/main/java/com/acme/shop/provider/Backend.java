package com.acme.shop.provider;

import fixture.Commands;
import java.io.IOException;
import java.util.Map;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.builder.SpringApplicationBuilder;

/** B. `args` are Spring's. It starts on the command `start`, when stdout is no longer its log. */
@SpringBootApplication
@EnableDubbo
public class Backend {
    private static volatile Database database;

    public static void main(String[] args) throws IOException {
        SpringApplicationBuilder application =
                new SpringApplicationBuilder(Backend.class).properties("spring.config.name=provider");
        Commands.serve(Map.of(
                "start", command -> {
                    database = application.run(args).getBean(Database.class);
                    return null;
                },
                "become", command -> {
                    database.become(Database.State.valueOf(command.get("state").getAsString()));
                    return null;
                }));
    }
}
