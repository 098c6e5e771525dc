package com.acme.shop.provider;

import com.acme.shop.api.CouponService;
import com.acme.shop.api.Result;
import org.apache.dubbo.config.annotation.DubboService;

@DubboService
public class CouponServiceImpl implements CouponService {
    private final Database database;

    CouponServiceImpl(Database database) {
        this.database = database;
    }

    @Override
    public Result<String> grantCoupon(long userId, String template) {
        return database.tryWrite("grantCoupon", userId, template) ? Result.ok("CP-" + userId) : Result.busy();
    }

    @Override
    public boolean useCoupon(String couponNo, String orderNo) {
        return database.tryWrite("useCoupon", couponNo, orderNo);
    }

    @Override
    public long countCoupons(long userId) {
        return userId % 3;
    }
}
