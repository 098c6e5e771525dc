package com.acme;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Objects;

public class Order implements Serializable {
    private static final long serialVersionUID = 1;

    public String id;
    public int quantity;
    public BigDecimal amount;
    public Priority priority;
    public String note;

    @Override
    public boolean equals(Object other) {
        return other instanceof Order that
                && Objects.equals(id, that.id)
                && quantity == that.quantity
                && Objects.equals(amount, that.amount)
                && priority == that.priority
                && Objects.equals(note, that.note);
    }

    @Override
    public int hashCode() {
        return Objects.hashCode(id);
    }
}
