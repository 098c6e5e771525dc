package com.shop;

public enum Priority { LOW, NORMAL, HIGH }
