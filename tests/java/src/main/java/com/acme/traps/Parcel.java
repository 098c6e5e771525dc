package com.acme.traps;

import com.acme.Priority;
import java.io.Serializable;
import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** An item with room for everything that makes a batch hard to cut. Each sample fills a few fields. */
public class Parcel implements Serializable {
    private static final long serialVersionUID = 1;

    public String id;
    public Priority priority;
    public Address from;
    public Address to;
    public Parcel next;
    public Shipment shipment;
    public String text;
    public byte[] bytes;
    public int[] sizes;
    public String[] labels;
    public long serial;
    public double weight;
    public BigDecimal price;
    public Date sent;
    public LocalDateTime due;
    public List<Object> extras;
    public Set<String> marks;
    public Map<String, Object> details;

    public String key() {
        return id;
    }

    /** The fields by value, and the pointers that form cycles by where they lead. */
    private Object[] content() {
        return new Object[] {
            getClass(), key(), priority, from, to, text, bytes, sizes, labels, serial, weight, price, sent, due,
            extras, marks, details, ring(),
            shipment == null ? null : shipment.name,
            shipment != null && shipment.parcels.stream().anyMatch(parcel -> parcel == this),
        };
    }

    /** The keys along `next`, up to the return to this very object. */
    private String ring() {
        StringBuilder keys = new StringBuilder();
        for (Parcel at = next; at != null && keys.length() < 1000; at = at.next) {
            if (at == this) {
                return keys + "and back";
            }
            keys.append(at.key()).append(' ');
        }
        return keys.toString();
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Parcel that && Arrays.deepEquals(content(), that.content());
    }

    @Override
    public int hashCode() {
        return Objects.hashCode(key());
    }
}
