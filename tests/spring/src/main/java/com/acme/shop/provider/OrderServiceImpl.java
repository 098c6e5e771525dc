package com.acme.shop.provider;

import com.acme.shop.api.ImportResult;
import com.acme.shop.api.Order;
import com.acme.shop.api.OrderLine;
import com.acme.shop.api.OrderService;
import com.acme.shop.api.Result;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import org.apache.dubbo.config.annotation.DubboService;

@DubboService
public class OrderServiceImpl implements OrderService {
    private final Database database;

    OrderServiceImpl(Database database) {
        this.database = database;
    }

    @Override
    public ImportResult importOrders(List<Order> orders) {
        ImportResult result = new ImportResult();
        for (int index = 0; index < orders.size(); index++) {
            Order order = orders.get(index);
            if (order.amount.signum() < 0) {
                result.failReasons.put(order.orderNo, "the amount is negative");
            } else if (database.tryWriteRow("importOrders", orders, index)) {
                result.successNos.add(order.orderNo);
            }
        }
        return result;
    }

    @Override
    public Result<String> createOrder(Order order) {
        return database.tryWrite("createOrder", order) ? Result.ok(order.orderNo) : Result.busy();
    }

    @Override
    public void cancelOrder(String orderNo) {
        database.write("cancelOrder", orderNo);
    }

    @Override
    public void cancelOrder(String orderNo, String reason) {
        database.write("cancelOrder", orderNo, reason);
    }

    @Override
    public Order getOrder(String orderNo) {
        OrderLine line = new OrderLine();
        line.sku = "SKU-1";
        line.quantity = 2;
        Order order = new Order();
        order.orderNo = orderNo;
        order.amount = new BigDecimal("19.90");
        order.lines = new ArrayList<>(List.of(line));
        return order;
    }

    @Override
    public List<Order> listOrders(long userId, int pageSize) {
        List<Order> page = new ArrayList<>();
        for (int index = 0; index < pageSize; index++) {
            page.add(getOrder("SO-" + userId + "-" + index));
        }
        return page;
    }
}
