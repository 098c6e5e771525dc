package com.acme.shop.api;

import java.io.Serializable;

public class User implements Serializable {
    private static final long serialVersionUID = 1L;

    public long userId;
    public String name;
    public String mobile;
}
