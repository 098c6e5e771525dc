package com.acme.shop.provider;

import com.acme.shop.api.Result;
import com.acme.shop.api.Stock;
import com.acme.shop.api.StockResult;
import com.acme.shop.api.StockService;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.config.annotation.DubboService;

@DubboService
public class StockServiceImpl implements StockService {
    private final Database database;

    StockServiceImpl(Database database) {
        this.database = database;
    }

    @Override
    public Result<List<StockResult>> syncStock(List<Stock> stocks) {
        List<StockResult> rows = new ArrayList<>();
        for (int index = 0; index < stocks.size(); index++) {
            StockResult row = new StockResult();
            row.sku = stocks.get(index).sku;
            row.success = database.tryWriteRow("syncStock", stocks, index);
            row.errorMsg = row.success ? null : "the row is locked";
            rows.add(row);
        }
        return Result.ok(rows);
    }

    @Override
    public boolean deductStock(String orderNo, String sku, int quantity) {
        return database.tryWrite("deductStock", orderNo, sku, quantity);
    }

    @Override
    public boolean releaseStock(String orderNo, String sku) {
        return database.tryWrite("releaseStock", orderNo, sku);
    }

    @Override
    public int getStock(String sku) {
        return sku.length();
    }

    @Override
    public Map<String, Integer> queryStock(List<String> skus) {
        Map<String, Integer> stock = new HashMap<>();
        skus.forEach(sku -> stock.put(sku, getStock(sku)));
        return stock;
    }
}
