package com.acme.shop.api;

import java.io.Serializable;

public class StockResult implements Serializable {
    private static final long serialVersionUID = 1L;

    public String sku;
    public boolean success;
    public String errorMsg;
}
