package com.acme.shop.api;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.List;

public class Order implements Serializable {
    private static final long serialVersionUID = 1L;

    public String orderNo;
    public long userId;
    public BigDecimal amount;
    public List<OrderLine> lines;
}
