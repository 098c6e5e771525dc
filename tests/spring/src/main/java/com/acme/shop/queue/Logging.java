package com.acme.shop.queue;

final class Logging {
    private Logging() { }

    /** Must come before the first logger is made. */
    static void onlyWarnings() {
        System.setProperty("logback.configurationFile", "queue-logback.xml");
    }
}
