package com.acme.shop.provider;

import com.acme.shop.api.PaymentService;
import com.acme.shop.api.Refund;
import com.acme.shop.api.Result;
import java.math.BigDecimal;
import org.apache.dubbo.config.annotation.DubboService;

@DubboService
public class PaymentServiceImpl implements PaymentService {
    private final Database database;

    PaymentServiceImpl(Database database) {
        this.database = database;
    }

    @Override
    public void notifyPaid(String orderNo, BigDecimal amount) {
        database.write("notifyPaid", orderNo, amount);
    }

    @Override
    public Result<Void> refund(Refund refund) {
        return database.tryWrite("refund", refund) ? Result.ok(null) : Result.busy();
    }

    @Override
    public Result<Refund> queryRefund(String refundNo) {
        Refund refund = new Refund();
        refund.refundNo = refundNo;
        refund.amount = BigDecimal.TEN;
        return Result.ok(refund);
    }
}
