package com.acme.shop.consumer;

import com.acme.shop.api.CouponService;
import com.acme.shop.api.OrderService;
import com.acme.shop.api.PaymentService;
import com.acme.shop.api.StockService;
import com.acme.shop.api.UserService;
import com.google.gson.JsonArray;
import fixture.Commands;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import org.apache.dubbo.config.annotation.DubboReference;
import org.springframework.stereotype.Component;

@Component
public class Clients {
    @DubboReference
    private OrderService orders;
    @DubboReference
    private StockService stock;
    @DubboReference
    private UserService users;
    @DubboReference
    private PaymentService payments;
    @DubboReference
    private CouponService coupons;

    /** Gives `returned` or `threw`. No two services share a method's name, and overloads differ in length. */
    Map<String, Object> call(String name, JsonArray args) throws IllegalAccessException {
        Map<Class<?>, Object> services = Map.of(OrderService.class, orders, StockService.class, stock,
                UserService.class, users, PaymentService.class, payments, CouponService.class, coupons);
        Method method = services.keySet().stream()
                .flatMap(type -> Arrays.stream(type.getMethods()))
                .filter(it -> it.getName().equals(name) && it.getParameterCount() == args.size())
                .findAny()
                .orElseThrow();
        Object[] values = new Object[args.size()];
        Type[] types = method.getGenericParameterTypes();
        Arrays.setAll(values, index -> Commands.JSON.fromJson(args.get(index), types[index]));
        Object service = services.get(method.getDeclaringClass());
        try {
            return Collections.singletonMap("returned", method.invoke(service, values));
        } catch (InvocationTargetException error) {
            return Map.of("threw", error.getCause().toString().lines().findFirst().orElseThrow());
        }
    }
}
