package com.acme.shop.api;

public interface CouponService {
    Result<String> grantCoupon(long userId, String template);

    boolean useCoupon(String couponNo, String orderNo);

    long countCoupons(long userId);
}
