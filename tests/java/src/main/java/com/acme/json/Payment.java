package com.acme.json;

import java.io.Serializable;

public abstract class Payment implements Serializable {
    private static final long serialVersionUID = 1;

    public static class Card extends Payment {
        private static final long serialVersionUID = 1;

        public long number;
    }
}
