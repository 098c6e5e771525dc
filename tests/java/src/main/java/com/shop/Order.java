package com.shop;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Date;

/** The item of the benchmark's calls. */
public class Order implements Serializable {
    private static final long serialVersionUID = 1;

    public String id;
    public long customerId;
    public String sku;
    public int quantity;
    public String note;
    public BigDecimal amount;
    public Priority priority;
    public Date createdAt;
    public Address shipTo;
}
