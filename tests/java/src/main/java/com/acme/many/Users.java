package com.acme.many;

public interface Users extends Named { }
