package com.acme;

public enum Priority { LOW, NORMAL, URGENT }
