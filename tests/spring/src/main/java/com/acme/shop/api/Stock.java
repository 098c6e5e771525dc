package com.acme.shop.api;

import java.io.Serializable;

public class Stock implements Serializable {
    private static final long serialVersionUID = 1L;

    public String sku;
    public int available;
}
