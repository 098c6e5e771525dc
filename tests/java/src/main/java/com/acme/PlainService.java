package com.acme;

import java.util.List;
import java.util.Map;

/** Methods that take no batch. */
public interface PlainService {
    String echo(String text);

    void ignore(String text);

    /** Returns null. */
    String absent();

    /** Throws an IllegalStateException. */
    String fail(String message);

    String repeat(String text, int times);

    /** Takes the proxy's callbacks. */
    void settled(List<Map<String, Object>> outcomes);
}
