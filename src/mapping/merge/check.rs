//! Mappings whose replies cannot be merged.

use super::rows::list_beside;
use crate::mapping::Mapping;
use crate::mapping::path::{Path, Root, Step};
use crate::mapping::settings::{ReplySettings, RowSettings};
use crate::mapping::validate::{InvalidMapping, SettingPath};

const REMEDY: &str = "or choose another `answer`";

impl Mapping {
    /// Refuses, with the reason, a mapping whose replies cannot be merged. One with no rows can be:
    /// its items stand or fall together, and the reply that settles them says it all.
    pub fn check_mergeable(&self) -> Result<(), InvalidMapping> {
        check(&SettingPath("reply".into()), &self.reply)?;
        self.on_throw
            .iter()
            .try_for_each(|on_throw| check(&SettingPath("on_throw".into()), on_throw))
    }
}

fn check(at: &SettingPath, settings: &ReplySettings) -> Result<(), InvalidMapping> {
    if !settings.rows.is_empty() {
        check_rules(&at.key("unmentioned"), settings.rules_without_row().paths())?;
    }
    for (nth, rows) in settings.rows.iter().enumerate() {
        let at = at.key("rows").key(nth);
        check_rules(&at.key("verdict"), rows.verdict.paths())?;
        for (name, path) in [("index", &rows.index), ("group", &rows.group)] {
            let is_outside =
                |path: &Path| !matches!(path.root, Root::Row | Root::Key | Root::Position);
            at.key(name).refuse_if(
                path.as_ref().is_some_and(|path| {
                    is_outside(path) && (name, path.root) != ("group", Root::Group)
                }),
                &format!(
                    "it is not in the row, so a merged reply cannot renumber it: take it from \
                     `row` or `$key`, {REMEDY}"
                ),
            )?;
        }
        at.key("from").refuse_if(
            rows.from.wildcards() > 1 && rows.paths().any(|path| list_beside(path).is_some()),
            &format!(
                "rows in groups cannot be merged together with a list that runs beside them: \
                 remove the path with `$position`, {REMEDY}"
            ),
        )?;
        at.key("from").refuse_if(
            settings.rows[..nth].iter().any(|earlier| clash(earlier, rows)),
            &format!(
                "an earlier `from` reaches the same collection, which cannot be merged in two \
                 ways: give each collection one entry, {REMEDY}"
            ),
        )?;
    }
    Ok(())
}

/// Refuses a rule that is about one send. Each reply may lead it to another verdict, and the merged
/// reply can give only one.
fn check_rules<'a>(
    at: &SettingPath,
    mut paths: impl Iterator<Item = &'a Path>,
) -> Result<(), InvalidMapping> {
    let is_of_send = |path: &&Path| match path.root {
        Root::Reply => list_beside(path).is_none(),
        root => matches!(root, Root::Sent | Root::Position),
    };
    paths.find(is_of_send).map_or(Ok(()), |path| {
        let problem = format!(
            "`{path}` is about one send, so the replies of two cannot be merged: test it in \
             `read_if`, {REMEDY}"
        );
        at.refuse_if(true, &problem)
    })
}

fn clash(one: &RowSettings, other: &RowSettings) -> bool {
    if one.from == other.from {
        return one.key[..] != other.key[..] || one.index != other.index;
    }
    let mut steps = one.from.steps.iter().zip(&other.from.steps);
    let parting = steps.find(|(one, other)| one != other || **one == Step::Each);
    parting.is_none_or(|(one, other)| [one, other].contains(&&Step::Each))
}
