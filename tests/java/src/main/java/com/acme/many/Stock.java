package com.acme.many;

public interface Stock extends Named { }
