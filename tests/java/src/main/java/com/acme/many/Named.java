package com.acme.many;

import java.util.List;

/** What each of the services beside it can do. */
public interface Named {
    /** The application, the service and the version that answered. */
    String who();

    /** Returns the keys. */
    List<String> saveAll(List<String> keys);

    /** Never returns, so the consumer's error tells its tries. */
    String hang();

    /** The timeout that the consumer sent with this call. */
    String timeout();

    /** The same, in a method that may have a timeout of its own. */
    String ownTimeout();
}
