//! The rules that span several settings.

use super::packed::packings;
use super::path::{Path, Root, Step};
use super::rewrite::Rewrite;
use super::rules::Rules;
use super::settings::{ReplySettings, RequestSettings, RowSettings};
use crate::item::{FIND_BY_PATHS_MAX, Verdict};
use crate::units::Names;

/// Settings that cannot work together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}`: {problem}")]
pub struct InvalidMapping {
    /// Dotted from the route, such as `reply.rows.0.key`.
    pub setting: String,
    /// What is wrong, and the remedy.
    pub problem: String,
}

type Checked = Result<(), InvalidMapping>;

/// The setting under check.
pub struct SettingPath(pub String);

impl SettingPath {
    pub fn key(&self, key: impl std::fmt::Display) -> Self {
        Self(format!("{}.{key}", self.0))
    }

    pub fn refuse_if(&self, wrong: bool, problem: &str) -> Checked {
        if wrong {
            return Err(InvalidMapping { setting: self.0.clone(), problem: problem.into() });
        }
        Ok(())
    }

    fn starts(&self, path: &Path, roots: &[Root]) -> Checked {
        let problem = format!("`{path}` cannot be used here: start with {}", Root::list(roots));
        self.refuse_if(!roots.contains(&path.root), &problem)
    }

    /// Each path leads to one value.
    fn values<'a>(&self, paths: impl IntoIterator<Item = &'a Path>, roots: &[Root]) -> Checked {
        paths.into_iter().try_for_each(|path| {
            self.starts(path, roots)?;
            let problem = format!("`{path}` must lead to one value: put an index in place of `*`");
            self.refuse_if(path.wildcards() > 0, &problem)?;
            let problem = format!("`{path}` has no `$position` to go by here: write an index");
            let has_place = roots.contains(&Root::Key);
            self.refuse_if(path.steps.contains(&Step::Position) && !has_place, &problem)?;
            let problem = format!("`{path}` cannot be unpacked: remove `json()` or `split()`");
            self.refuse_if(matches!(path.root, Root::Key | Root::Group) && path.unpacks(), &problem)
        })
    }

    fn elements(&self, path: &Path, root: Root) -> Checked {
        self.starts(path, &[root])?;
        let problem = format!("`{path}` must end in `*`, for every element: write `{path}.*`");
        self.refuse_if(path.steps.last() != Some(&Step::Each), &problem)?;
        let problem = format!("`{path}` has no `$position` to go by here: write `*` or an index");
        self.refuse_if(path.steps.contains(&Step::Position), &problem)
    }

    fn separator(&self, separator: Option<&str>) -> Checked {
        self.key("separator").refuse_if(separator == Some(""), "it is empty: write one, like \"|\"")
    }
}

/// The roots that each element of `elements` offers, beside those of `whole`.
fn roots_within(elements: &Path, own: &[Root], whole: &[Root]) -> Vec<Root> {
    let group = (elements.wildcards() > 1).then_some(Root::Group);
    own.iter().copied().chain([Root::Key]).chain(group).chain(whole.iter().copied()).collect()
}

pub fn request(request: &RequestSettings) -> Checked {
    let at = SettingPath("request".into());
    let RequestSettings { key, scope, parallel, .. } = request;
    let items = request.item_path();
    at.separator(request.separator.as_deref())?;
    let roots = match request.is_single() {
        true => single_call(&at, request)?,
        false => batch(&at, request)?,
    };
    at.key("key").values(key.iter(), &roots)?;
    at.key("scope").values(scope.iter(), &roots)?;
    let has_key = request.key_parts().next().is_some();
    at.key("scope").refuse_if(!scope.is_empty() && !has_key, "it needs a `key`: add one")?;
    at.key("find_by").values(request.find_by.iter(), &roots)?;
    at.key("find_by").refuse_if(
        request.find_by.len() > FIND_BY_PATHS_MAX,
        &format!("it has over {FIND_BY_PATHS_MAX} paths: keep those that people search by"),
    )?;
    for (path, constants) in &request.enums.0 {
        let at = at.key("enums");
        let is_part = request.key_parts().chain(scope.iter()).any(|part| part == path);
        at.refuse_if(!is_part, &format!("`{path}` is not in `key` or `scope`: remove it"))?;
        let is_name = |name: &String| !name.is_empty() && !name.contains(['|', '\\', ' ', ',']);
        at.refuse_if(
            constants.is_empty() || !constants.iter().all(is_name),
            &format!("`{path}` needs the names of its constants, in order, like `[GIFT, SALE]`"),
        )?;
    }
    for path in parallel.iter() {
        at.key("parallel").elements(path, Root::Args)?;
        at.key("parallel").refuse_if(
            path.wildcards() != items.wildcards(),
            &format!("`{path}` must run beside the items: give it as many `*` as `items` has"),
        )?;
        at.key("parallel").refuse_if(
            path.steps.first() == Some(&Step::Each),
            "the arguments themselves cannot be cut: name one, as in `args.1.*`",
        )?;
    }
    for (path, rewrite) in &request.rewrite.0 {
        let at = at.key("rewrite");
        at.values([path], &[Root::Args, Root::Attachments, Root::Item])?;
        let holder = path.steps.split_last().map_or(&[][..], |(_, holder)| holder);
        let is_among_items = request.items.iter().chain(parallel.iter()).any(|list| {
            let is_element =
                list.steps.strip_prefix(holder).and_then(<[_]>::first) == Some(&Step::Each);
            path.root == Root::Args && (is_element || list.steps.starts_with(&path.steps))
        });
        at.refuse_if(
            !matches!(path.steps.last(), Some(Step::Name { .. }))
                || path.steps.contains(&Step::Position)
                || is_among_items,
            &format!("`{path}` must name a field beside the items, like `args.0.total`"),
        )?;
        at.refuse_if(
            request
                .key_parts()
                .chain(scope.iter())
                .any(|part| part.under(items) == path.under(items)),
            &format!("`{path}` identifies the item and must not change: remove it here"),
        )?;
        if let Rewrite::Sum(term) = rewrite {
            at.values([term], &roots)?;
        }
    }
    request.ignore.iter().try_for_each(|path| ignored(&at.key("ignore"), path, request))
}

/// Returns the roots from which a value of the call may start.
fn single_call(at: &SettingPath, request: &RequestSettings) -> Result<Vec<Root>, InvalidMapping> {
    let roots = vec![Root::Item, Root::Args, Root::Attachments];
    at.key("parallel").refuse_if(
        !request.parallel.is_empty(),
        "it needs `items`: add that, like `args.0.*`, or remove `parallel`",
    )?;
    for (method, parts) in &request.key_for.0 {
        let at = at.key("key_for");
        let named = method.check("key_for", Names::METHOD_SIGNS);
        named.or_else(|why| at.refuse_if(true, &why))?;
        at.values(parts.iter(), &roots)?;
    }
    Ok(roots)
}

/// Returns the roots from which a value of an item may start.
fn batch(at: &SettingPath, request: &RequestSettings) -> Result<Vec<Root>, InvalidMapping> {
    let items = request.item_path();
    if items.root == Root::Args && items.wildcards() == 0 {
        at.key("items").refuse_if(
            true,
            &format!(
                "`{items}` must end in `*`, for every element: write `{items}.*`, \
                 or leave `items` out if the call is one item"
            ),
        )?;
    }
    at.key("items").elements(items, Root::Args)?;
    at.key("items").refuse_if(
        items.steps.first() == Some(&Step::Each),
        "the arguments themselves cannot be items: name one, as in `args.0.*`",
    )?;
    at.key("key_for").refuse_if(
        !request.key_for.0.is_empty(),
        "it is for calls that are one item: give each kind of batch a route of its own",
    )?;
    let roots = roots_within(items, &[Root::Item], &[Root::Args, Root::Attachments]);
    at.key("key").values(request.key.iter(), &roots)?;
    let varies = |path: &Path| {
        matches!(path.root, Root::Item | Root::Key) || path.steps.contains(&Step::Position)
    };
    at.key("key").refuse_if(
        !request.key.is_empty() && !request.key.iter().any(varies),
        "it would be the same for every item: use a path from `item`, or `$key`",
    )?;
    Ok(roots)
}

fn ignored(at: &SettingPath, path: &Path, request: &RequestSettings) -> Checked {
    at.starts(path, &[Root::Args, Root::Attachments, Root::Item])?;
    at.refuse_if(
        !matches!(path.steps.last(), Some(Step::Name { .. }))
            || path.steps.contains(&Step::Position),
        &format!("`{path}` must name a field, like `args.0.batchNo` or `attachments.seq`"),
    )?;
    let spelled_out = path.under(request.item_path());
    let lists = || request.items.iter().chain(request.parallel.iter());
    at.refuse_if(
        lists().any(|list| spelled_out.may_hold(list)),
        &format!("`{path}` holds the items: name a field beside them, or one of `item`"),
    )?;
    let mut identity = request.key_parts().chain(request.scope.iter());
    at.refuse_if(
        identity.any(|part| spelled_out.may_hold(&part.under(request.item_path()))),
        &format!("`{path}` identifies the item and must be compared: remove it here"),
    )?;
    // Any other packed string is compared as the text that it is.
    let is_opened = |(_, before): (_, &[Step])| {
        let string = &spelled_out.steps[..=before.len()];
        lists().any(|list| list.root == spelled_out.root && list.steps.starts_with(string))
    };
    at.refuse_if(
        !packings(&spelled_out.steps).all(is_opened),
        &format!(
            "`{path}` leads into a string that does not hold the items: name the whole string"
        ),
    )
}

/// `root` is `Reply` for the `reply` settings and `Thrown` for those of `on_throw`.
pub fn reply(reply: &ReplySettings, root: Root, request: &RequestSettings) -> Checked {
    let at = SettingPath(if root == Root::Thrown { "on_throw" } else { "reply" }.into());
    for (method, own) in &reply.by_method.0 {
        let at = at.key("for");
        at.refuse_if(
            !request.is_single(),
            "it is for calls that are one item: give each batch method a route of its own",
        )?;
        if let Err(problem) = method.check("for", Names::METHOD_SIGNS) {
            at.refuse_if(true, &problem)?;
        }
        let at = at.key(method);
        at.refuse_if(
            !own.by_method.0.is_empty() || own.separator.is_some(),
            "`for` and `separator` apply to the whole route: move them up",
        )?;
        reply_at(&at, own, root, request)?;
    }
    reply_at(&at, reply, root, request)
}

fn reply_at(
    at: &SettingPath,
    reply: &ReplySettings,
    root: Root,
    request: &RequestSettings,
) -> Checked {
    let roots = [root, Root::Args, Root::Attachments, Root::Sent];
    at.separator(reply.separator.as_deref())?;
    at.key("read_if").values(reply.read_if.iter().flat_map(|it| it.paths()), &roots)?;
    at.key("else").values(reply.otherwise.iter().flat_map(Rules::paths), &roots)?;
    at.key("unmentioned").values(reply.unmentioned.iter().flat_map(Rules::paths), &roots)?;
    at.key("verdict").values(reply.verdict.iter().flat_map(Rules::paths), &roots)?;
    at.key("reason").values(&reply.reason, &[root])?;
    at.key("counts")
        .values(reply.counts.success.iter().chain(&reply.counts.not_success), &[root])?;
    at.key("else").refuse_if(
        reply.otherwise.is_some() && reply.read_if.is_none(),
        "it applies when `read_if` does not hold: add a `read_if`, or remove `else`",
    )?;
    one_or_each(at, reply, root, request)?;
    if reply.unmentioned.as_ref().is_some_and(Rules::may_succeed) {
        at.key("unmentioned").refuse_if(
            root == Root::Thrown && reply.read_if.as_ref().is_none_or(|it| it.is_always()),
            "SUCCESS needs a `read_if` that names the exception, so that no other passes for \
             it: add one like `read_if: {thrown.$class: com.acme.PartialFailure}`",
        )?;
        at.key("unmentioned").refuse_if(
            reply.read_if.is_none(),
            "SUCCESS needs a `read_if`, or a failed call such as {code: 500, data: null} would \
             read as all done: add one like `read_if: {reply.code: 0}`, or `read_if: always` \
             for a void method or a bare list of failures",
        )?;
    }
    let mut rows = reply.rows.iter().enumerate();
    rows.try_for_each(|(nth, rows)| self::rows(&at.key("rows").key(nth), rows, &roots, request))
}

/// A reply gives one verdict for the call, or one for each item.
fn one_or_each(
    at: &SettingPath,
    reply: &ReplySettings,
    root: Root,
    request: &RequestSettings,
) -> Checked {
    at.key("rows").refuse_if(
        request.is_single() && !reply.rows.is_empty(),
        "with no `request.items` the call is one item: add `items`, like `args.0.*`, or write \
         `verdict` in place of `rows`",
    )?;
    let Some(verdict) = &reply.verdict else {
        let problem = match request.is_single() {
            true => "it needs `verdict`, which for a void method is `verdict: SUCCESS`",
            false => {
                "it needs `unmentioned`, the verdict for an item that no row names, or one `verdict` for the whole call"
            }
        };
        return at.refuse_if(reply.unmentioned.is_none(), problem);
    };
    let counts = [&reply.counts.success, &reply.counts.not_success];
    at.key("verdict").refuse_if(
        reply.unmentioned.is_some()
            || !reply.rows.is_empty()
            || counts.iter().any(|it| it.is_some()),
        "it is for the whole call: remove it, or remove `rows`, `unmentioned` and `counts`",
    )?;
    let names_exception = reply.read_if.as_ref().is_some_and(|it| !it.is_always());
    let mut succeeding = verdict.rules.iter().filter(|rule| rule.then == Verdict::Success);
    let any_succeeds =
        verdict.otherwise == Verdict::Success || succeeding.any(|rule| rule.condition.is_always());
    at.key("verdict").refuse_if(
        root == Root::Thrown && any_succeeds && !names_exception,
        "SUCCESS needs a rule that names the exception, so that no other passes for it: write \
         `[{if: {thrown.$class: com.acme.Duplicate}, then: SUCCESS}, ERROR]`",
    )
}

fn rows(
    at: &SettingPath,
    rows: &RowSettings,
    whole: &[Root; 4],
    request: &RequestSettings,
) -> Checked {
    at.key("from").elements(&rows.from, whole[0])?;
    let roots = roots_within(&rows.from, &[Root::Row, Root::Position], whole);
    at.key("key").values(rows.key.iter(), &roots)?;
    at.key("index").values(&rows.index, &roots)?;
    at.key("group").values(&rows.group, &roots)?;
    at.key("reason").values(&rows.reason, &roots)?;
    at.key("verdict").values(rows.verdict.paths(), &roots)?;
    at.refuse_if(
        rows.key.is_empty() == rows.index.is_none(),
        "a row names its item by `key` or by `index`: write exactly one of them",
    )?;
    if rows.index.is_none() {
        at.refuse_if(
            rows.index_base.is_some() || rows.group.is_some(),
            "`index_base` and `group` belong to `index`: remove them",
        )?;
        let at = at.key("key");
        at.refuse_if(request.key.is_empty(), "the items have no key: add `request.key`")?;
        let own = rows.key.len();
        let wanted = request.key.len();
        let problem = format!("it has {own} parts and `request.key` has {wanted}: make them agree");
        at.refuse_if(own != wanted, &problem)?;
        at.refuse_if(
            rows.key.iter().any(|part| part.root == Root::Position),
            "`$position` is not a key: write `index: $position`",
        )?;
    }
    at.key("index_base").refuse_if(
        rows.is_in_order() && rows.index_base.is_some_and(|base| base != 0),
        "`$position` needs no base: remove it",
    )?;
    at.key("group").refuse_if(
        rows.group.is_some() && rows.is_in_order(),
        "`$position` counts within the groups of `from`: remove `group`",
    )?;
    at.key("index").refuse_if(
        rows.index.is_some()
            && !rows.is_in_order()
            && rows.from.wildcards() > 1
            && request.item_path().wildcards() > 2,
        "it is unclear which group this counts within: join by `key`",
    )?;
    at.key("group").refuse_if(
        rows.group.is_some() && request.item_path().wildcards() != 2,
        "it needs `request.items` with exactly two `*`, the first for the groups: remove it",
    )
}
