package com.acme.traps;

import java.io.Serializable;
import java.util.Objects;

public class Address implements Serializable {
    private static final long serialVersionUID = 1;

    public String street;

    public static Address of(String street) {
        Address address = new Address();
        address.street = street;
        return address;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Address that && Objects.equals(street, that.street);
    }

    @Override
    public int hashCode() {
        return Objects.hashCode(street);
    }

    @Override
    public String toString() {
        return street;
    }
}
