package com.acme.shop.queue;

import com.shop.Order;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;

/** B for scripts/bench. Arguments: its port, and the file that gets a line of keys for each call. */
public final class BenchProvider {
    private BenchProvider() { }

    public static void main(String[] args) throws Exception {
        Logging.onlyWarnings();
        new Warehouse(args[1], BenchProvider::keys, Duration.ZERO).export(Integer.parseInt(args[0]));
        System.out.println("ready");
        Thread.currentThread().join();
    }

    private static String keys(List<Order> orders) {
        return orders.stream().map(order -> order.id).collect(Collectors.joining(" "));
    }
}
