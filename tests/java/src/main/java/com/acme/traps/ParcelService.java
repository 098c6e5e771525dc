package com.acme.traps;

import com.acme.Priority;
import com.acme.PushResult;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One method for each way to hold a batch. */
public interface ParcelService {
    PushResult list(List<Parcel> parcels);

    PushResult set(Set<Parcel> parcels);

    PushResult array(Parcel[] parcels);

    PushResult map(Map<String, Parcel> parcels);

    PushResult shipment(Shipment shipment);

    PushResult followed(List<Parcel> parcels, Parcel featured, Address depot, Priority priority, long serial);
}
