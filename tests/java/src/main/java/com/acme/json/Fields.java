package com.acme.json;

import com.acme.Order;
import com.acme.Priority;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** A bean with no setters. Dubbo fills it by reflection, and fails in other words than for setters. */
public class Fields implements Serializable {
    private static final long serialVersionUID = 1;

    public String text;
    public Byte tiny;
    public Integer count;
    public Long id;
    public Double ratio;
    public Boolean flag;
    public BigDecimal amount;
    public BigInteger huge;
    public Priority priority;
    public Date date;
    public Timestamp timestamp;
    public java.sql.Date sqlDate;
    public Instant instant;
    public OffsetDateTime offset;
    public ZonedDateTime zoned;
    public LocalDate day;
    public LocalTime time;
    public LocalDateTime local;
    public UUID uuid;
    public byte[] bytes;
    public Object any;
    public List<Long> ids;
    public List<String> texts;
    public List<Date> dates;
    public List<Order> orders;
    public Map<String, Object> extra;
    public Map<String, Setters> byName;
    public Map<Long, Integer> counts;
    public Map<String, BigDecimal> prices;
    public Setters setters;
    public Payment payment;
    public Fields next;
}
