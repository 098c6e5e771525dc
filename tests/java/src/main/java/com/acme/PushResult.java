package com.acme;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

public class PushResult implements Serializable {
    private static final long serialVersionUID = 1;

    public List<String> done = new ArrayList<>();
    /** The reason, by key. */
    public Map<String, String> failed = new LinkedHashMap<>();
}
