package com.acme.shop.api;

import java.io.Serializable;
import java.math.BigDecimal;

public class Refund implements Serializable {
    private static final long serialVersionUID = 1L;

    public String refundNo;
    public String orderNo;
    public BigDecimal amount;
}
