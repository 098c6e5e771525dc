package com.acme.shop.api;

import java.math.BigDecimal;

public interface PaymentService {
    void notifyPaid(String orderNo, BigDecimal amount);

    Result<Void> refund(Refund refund);

    Result<Refund> queryRefund(String refundNo);
}
