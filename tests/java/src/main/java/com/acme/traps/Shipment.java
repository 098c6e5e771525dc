package com.acme.traps;

import java.io.Serializable;
import java.util.List;

public class Shipment implements Serializable {
    private static final long serialVersionUID = 1;

    public String name;
    public List<Parcel> parcels;
    public Address depot;
}
