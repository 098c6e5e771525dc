package com.acme.shop.api;

import java.util.List;
import java.util.Map;

public interface StockService {
    Result<List<StockResult>> syncStock(List<Stock> stocks);

    boolean deductStock(String orderNo, String sku, int quantity);

    boolean releaseStock(String orderNo, String sku);

    int getStock(String sku);

    Map<String, Integer> queryStock(List<String> skus);
}
