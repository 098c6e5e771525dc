//! Whether a name in a call is what a setting was probably meant to say.

use strsim::osa_distance;

use crate::units::Names;

/// The name or pattern in `names` that is like `service`, but for a typo, letter case or its package.
pub fn like_service<'a>(names: &'a Names, service: &str) -> Option<&'a str> {
    let called = class_of(service);
    names.iter().find(|name| {
        let written = class_of(name);
        // Without its package, `com.acme.*Service` would be like every service.
        let has_class = !written.starts_with('*');
        (has_class && is_alike(written, called)) || (name.contains('*') && is_alike(name, service))
    })
}

/// The name or pattern in `names` that is like `method`, but for a typo, letter case or a plural.
pub fn like_method<'a>(names: &'a Names, method: &str) -> Option<&'a str> {
    names.iter().find(|name| is_alike(name, method) && !are_opposites(name, method))
}

/// The simple name of the interface, also where the name of its implementation is given.
fn class_of(service: &str) -> &str {
    let class = service.rsplit(['.', '/']).next().unwrap_or(service);
    class.strip_suffix("Impl").unwrap_or(class)
}

/// Such pairs are a letter or two apart, and both are real.
fn are_opposites(one: &str, other: &str) -> bool {
    let undoes = |one: &str, other: &str| {
        one.strip_prefix("un").is_some_and(|rest| rest.eq_ignore_ascii_case(other))
            || (one.starts_with("get") && other.starts_with("set"))
    };
    undoes(one, other) || undoes(other, one)
}

fn is_alike(written: &str, called: &str) -> bool {
    if !written.contains('*') {
        return is_misspelt(written, called);
    }
    let written = written.to_lowercase();
    let called = called.to_lowercase();
    if Names::from_iter([&written]).matches(&called) {
        return true;
    }
    // The typo may be before the first `*`, where it may also have added or dropped a letter.
    let (stem, rest) = written.split_at(written.find('*').unwrap_or(0));
    let rest = Names::from_iter([rest]);
    let lengths = stem.len().saturating_sub(1)..=stem.len() + 1;
    let mut cuts = lengths.filter_map(|len| called.split_at_checked(len));
    stem.len() >= 4 && cuts.any(|(start, end)| osa_distance(stem, start) <= 1 && rest.matches(end))
}

fn is_misspelt(written: &str, called: &str) -> bool {
    const TYPOS_MAX: usize = 2;
    if written.len().abs_diff(called.len()) > TYPOS_MAX + 2 {
        return false;
    }
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    let written = plain(written);
    let called = plain(called);
    // An ending that most services have says nothing of which one is meant.
    let typos_max = match called.trim_end_matches("service").len() {
        0..3 => 0,
        3..9 => 1,
        _ => TYPOS_MAX,
    };
    osa_distance(&written, &called) <= typos_max
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_mistakes_in_a_service_are_seen_through() {
        let is_like =
            |name| like_service(&Names::from_iter([name]), "com.acme.api.UserService").is_some();
        for name in [
            "UserService",
            "com.acme.UserService",
            "com.acme.api.userservice",
            "com.acme.api.UserSerivce",
            "com.acme.api.IUserService",
            "com.acme.impl.UserServiceImpl",
            "com.acne.*",
            "User*",
            "com.acme.api.*service",
        ] {
            assert!(is_like(name), "{name}");
        }
        for name in [
            "com.acme.api.RoleService",
            "com.acme.api.OrderService",
            "org.shop.*",
            "org.shop.*Service",
        ] {
            assert!(!is_like(name), "{name}");
        }
    }

    #[test]
    fn the_usual_mistakes_in_a_method_are_seen_through() {
        let is_like = |name, called| like_method(&Names::from_iter([name]), called).is_some();
        for name in ["saveUser", "SaveUsers", "svaeUsers", "save_users", "Save*", "svae*", "*users"]
        {
            assert!(is_like(name, "saveUsers"), "{name}");
        }
        for (name, called) in [
            ("saveUser", "saveOrder"),
            ("saveUser", "getUser"),
            ("setUser", "getUser"),
            ("set*", "getUser"),
            ("lockAccount", "unlockAccount"),
            ("add*", "and"),
            ("put", "get"),
            ("保存*", "名"),
        ] {
            assert!(!is_like(name, called), "{name} {called}");
        }
    }
}
