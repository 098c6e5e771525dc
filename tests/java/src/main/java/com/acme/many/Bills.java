package com.acme.many;

public interface Bills extends Named { }
