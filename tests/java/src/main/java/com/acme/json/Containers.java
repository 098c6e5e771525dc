package com.acme.json;

import com.acme.Priority;
import java.io.Serializable;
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

/** Collections, in which Dubbo checks the class of no element. */
public class Containers implements Serializable {
    private static final long serialVersionUID = 1;

    public Map<String, List<Integer>> intLists;
    public Map<String, int[]> intArrays;
    public Map<String, List<List<Long>>> longTables;
    public Map<String, List<Date>> dateLists;
    public Map<String, Date> dates;
    public Map<String, String> texts;
    public Map<String, Number> numbers;
    public Map<String, Boolean> flags;
    public Map<String, Instant> instants;
    public Map<String, UUID> uuids;
    public Map<String, Object> any;
    public List<Object> anyList;
    public List<String> textList;
    public List<Timestamp> timestampList;
    public List<java.sql.Date> sqlDateList;
    public List<Instant> instantList;
    public List<OffsetDateTime> offsetList;
    public List<ZonedDateTime> zonedList;
    public List<UUID> uuidList;
    public List<Integer> intList;
    public List<List<Integer>> intTable;
    public List<Priority> priorityList;
    public List<byte[]> bytesList;
    public Map<String, byte[]> bytes;
    public Map<String, List<byte[]>> bytesLists;
    public List<LocalDate> dayList;
    public List<LocalTime> timeList;
    public List<LocalDateTime> localList;
    public Map<String, LocalDate> days;
    public LocalDate[] dayArray;
    public List<LocalDate[]> dayArrays;
}
