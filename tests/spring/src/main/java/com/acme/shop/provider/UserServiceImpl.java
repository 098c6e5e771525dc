package com.acme.shop.provider;

import com.acme.shop.api.Result;
import com.acme.shop.api.User;
import com.acme.shop.api.UserService;
import org.apache.dubbo.config.annotation.DubboService;

@DubboService
public class UserServiceImpl implements UserService {
    private final Database database;

    UserServiceImpl(Database database) {
        this.database = database;
    }

    @Override
    public Result<Long> saveUser(User user) {
        return database.tryWrite("saveUser", user) ? Result.ok(user.userId) : Result.busy();
    }

    @Override
    public boolean updateMobile(long userId, String mobile) {
        return database.tryWrite("updateMobile", userId, mobile);
    }

    @Override
    public void deleteUser(long userId) {
        database.write("deleteUser", userId);
    }

    @Override
    public User findById(long userId) {
        User user = new User();
        user.userId = userId;
        user.name = "User " + userId;
        return user;
    }

    @Override
    public boolean existsMobile(String mobile) {
        return mobile.endsWith("1");
    }
}
