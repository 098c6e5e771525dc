package com.acme.shop.api;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** An order in neither list was not got to. */
public class ImportResult implements Serializable {
    private static final long serialVersionUID = 1L;

    public List<String> successNos = new ArrayList<>();
    public Map<String, String> failReasons = new HashMap<>();
}
