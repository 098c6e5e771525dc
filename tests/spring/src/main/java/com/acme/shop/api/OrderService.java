package com.acme.shop.api;

import java.util.List;

public interface OrderService {
    ImportResult importOrders(List<Order> orders);

    Result<String> createOrder(Order order);

    void cancelOrder(String orderNo);

    void cancelOrder(String orderNo, String reason);

    Order getOrder(String orderNo);

    List<Order> listOrders(long userId, int pageSize);
}
