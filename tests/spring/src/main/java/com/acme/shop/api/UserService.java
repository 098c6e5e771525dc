package com.acme.shop.api;

public interface UserService {
    Result<Long> saveUser(User user);

    boolean updateMobile(long userId, String mobile);

    void deleteUser(long userId);

    User findById(long userId);

    boolean existsMobile(String mobile);
}
