package com.acme.shop.provider;

import fixture.Commands;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.dao.TransientDataAccessResourceException;
import org.springframework.stereotype.Repository;

/** Keeps each write as a line of JSON in a file, which outlives the process and which the tests read. */
@Repository
public class Database {
    enum State {
        WELL,
        /** Writes are turned down, and each service says so in its own way. */
        BUSY,
        /** Writes throw. */
        UNREACHABLE
    }

    private final Path file;
    private volatile State state = State.WELL;

    Database(@Value("${database}") String file) {
        this.file = Path.of(file);
    }

    void become(State next) {
        state = next;
    }

    /** False if nothing was written. */
    synchronized boolean tryWrite(String operation, Object... values) {
        if (state == State.UNREACHABLE) {
            throw new TransientDataAccessResourceException("the database is unreachable");
        }
        if (state == State.BUSY) {
            return false;
        }
        append(operation, values);
        return true;
    }

    void write(String operation, Object... values) {
        if (!tryWrite(operation, values)) {
            throw new TransientDataAccessResourceException("the database is busy");
        }
    }

    /** A busy database still takes the first row of a batch, if it has three or more. */
    synchronized boolean tryWriteRow(String operation, List<?> batch, int index) {
        if (state == State.BUSY && index == 0 && batch.size() > 2) {
            append(operation, batch.get(index));
            return true;
        }
        return tryWrite(operation, batch.get(index));
    }

    private void append(String operation, Object... values) {
        String line = Commands.JSON.toJson(List.of(operation, values)) + "\n";
        try {
            Files.writeString(file, line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
