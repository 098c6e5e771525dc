package com.acme.json;

import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.Date;
import java.util.List;
import java.util.UUID;

/** For callers that speak JSON. A method that returns a String describes the values that it got. */
public interface ValueService {
    String none();

    String one(Fields fields);

    String several(long id, String text, BigDecimal amount, Date date, Instant instant);

    String list(List<Setters> beans);

    String containers(Containers containers);

    String flagAndTexts(boolean flag, String first, String second);

    String anyAndIds(Object any, UUID first, UUID second);

    String date(Date date);

    String stamped(byte[] bytes, LocalDate day, LocalTime time, Instant instant);

    String overloaded(long id);

    String overloaded(String text, int count);

    Fields echo(Fields fields);

    Fields cycle();

    /** Throws an exception whose cause is a timeout. */
    void timeOut();

    /** Throws a ClassCastException of its own, and counts the calls. */
    void miscast(Object value);

    int miscasts();

    /** Calls another service, which fails to cast an argument, and counts the calls. */
    void forward(String text, String how);

    int forwards();
}
