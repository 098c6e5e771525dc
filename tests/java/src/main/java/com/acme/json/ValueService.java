package com.acme.json;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.Date;
import java.util.List;

/** For callers that speak JSON. A method that returns a String describes the values that it got. */
public interface ValueService {
    String none();

    String one(Fields fields);

    String several(long id, String text, BigDecimal amount, Date date, Instant instant);

    String list(List<Setters> beans);

    String overloaded(long id);

    String overloaded(String text, int count);

    Fields echo(Fields fields);

    Fields cycle();

    /** Throws an exception whose cause is a timeout. */
    void timeOut();

    /** Throws a ClassCastException of its own, and counts the calls. */
    void miscast(Object value);

    int miscasts();
}
