package com.acme;

import java.util.List;

public interface OrderService {
    PushResult push(List<Order> orders);

    /** The same batch with no answer. */
    void submit(List<Order> orders);
}
