package com.acme.shop.api;

import java.io.Serializable;

/** The code is 200 for success and 503 for "try again". Any other is a refusal. */
public class Result<T> implements Serializable {
    private static final long serialVersionUID = 1L;

    public int code;
    public String msg;
    public T data;

    public static <T> Result<T> ok(T data) {
        Result<T> result = new Result<>();
        result.code = 200;
        result.msg = "success";
        result.data = data;
        return result;
    }

    public static <T> Result<T> busy() {
        Result<T> result = new Result<>();
        result.code = 503;
        result.msg = "system busy";
        return result;
    }
}
