package com.acme.shop.queue;

import com.acme.PushResult;
import com.shop.Order;
import java.util.List;

/** Where the orders of a queue go. */
public interface Intake {
    PushResult push(List<Order> orders);
}
