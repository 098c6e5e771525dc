package com.acme.traps;

/** Declares `id` again, so the name is on the wire twice and the parent's copy is null. */
public class ShadowParcel extends Parcel {
    private static final long serialVersionUID = 1;

    public String id;

    @Override
    public String key() {
        return id;
    }
}
