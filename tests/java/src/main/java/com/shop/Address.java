package com.shop;

import java.io.Serializable;

public class Address implements Serializable {
    private static final long serialVersionUID = 1;

    public String name;
    public String phone;
    public String city;
    public String street;
}
