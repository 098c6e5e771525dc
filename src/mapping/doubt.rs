//! A test for zero on a field that may not exist.
//!
//! fastjson2 leaves out an `int` of 0 and a `boolean` of false, and sends no list of a class's fields.
//! So `status: 0` holds for a bean that has no `status`. All that can give this away is the field that
//! was meant, which is on the wire just when it reports a failure.

use backorder_codec::{Kind, NodeId};

use super::path::Path;
use super::unreadable::Unreadable;
use super::view::{FIELDS_MAX, View};

/// Names are compared without underscores, in any letter case.
const CODES: &[&str] = &[
    "code",
    "errcode",
    "errorcode",
    "retcode",
    "returncode",
    "resultcode",
    "respcode",
    "responsecode",
    "statuscode",
    "bizcode",
];
/// As text these may say anything, so only a number counts.
const NUMBERS: &[&str] = &["status", "errno", "ret", "rc"];
const FLAGS: &[&str] = &["error", "errors", "haserror", "haserrors", "iserror", "fail", "failed"];

/// A field that seems to report a failure, beside one that was taken for zero.
pub struct Doubt {
    path: String,
    rival: String,
}

impl Doubt {
    pub fn of(view: View, path: &Path, holder: NodeId) -> Option<Self> {
        let tree = view.tree;
        let rival = tree.children(holder).take(FIELDS_MAX).find_map(|child| {
            let name = tree.field_name(child.slot)?;
            let letters =
                || name.bytes().filter(|&it| it != b'_').map(|it| it.to_ascii_lowercase());
            let is_among = |names: &[&str]| names.iter().any(|known| known.bytes().eq(letters()));
            let is_status = match tree.kind(child.node) {
                Kind::Bool => is_among(FLAGS),
                Kind::Number => is_among(CODES) || is_among(NUMBERS),
                _ => is_among(CODES),
            };
            let fails = is_status
                && !view.names.contains(&*name)
                && tree.text(child.node).is_some_and(|text| !is_good(&text));
            fails.then_some(name)
        })?;
        Some(Self { path: path.to_string(), rival: rival.into() })
    }
}

fn is_good(text: &str) -> bool {
    let is = |word: &&str| word.eq_ignore_ascii_case(text);
    text.bytes().all(|digit| digit == b'0') || ["200", "false", "ok", "success"].iter().any(is)
}

impl From<Doubt> for Unreadable {
    fn from(Doubt { path, rival }: Doubt) -> Self {
        Self::at(
            path,
            format_args!(
                "it is not on the wire, so it is zero or no field at all; did you mean `{rival}`? \
                 If both are real, name `{rival}` anywhere in the mapping, as `reason` for one"
            ),
        )
    }
}
