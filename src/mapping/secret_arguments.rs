//! Arguments have no names on the wire, so only the method's name can show that one is a secret.

use backorder_codec::{DecodedRequest, Kind, Request};

use super::Mapping;
use super::path::{Path, Root, Step};
use super::secret_names::Secrecy;

/// Methods that take a password without saying so.
const SIGN_IN_WORDS: &[&str] = &["login", "logon", "signin", "signup", "register"];

pub fn takes_a_secret(method: &str) -> bool {
    let lower = method.to_ascii_lowercase();
    Secrecy::of(method) == Secrecy::Secret || SIGN_IN_WORDS.iter().any(|it| lower.contains(it))
}

impl Mapping {
    /// Whether `path` leads to an argument of `request` that is masked for the name of its method.
    pub fn is_secret_argument(&self, request: &Request, path: &Path) -> bool {
        let path = path.under(self.request.item_path());
        let Some(Ok(call)) = self.is_single().then(|| self.decode(request)) else { return false };
        path.root == Root::Args
            && path
                .steps
                .first()
                .is_some_and(|step| self.secret_arguments(request, &call).contains(step))
    }

    /// The steps to the bare strings and bytes in a single call such as `resetPassword(user, password)`.
    /// An argument by which the route knows or finds the call is none of them.
    pub(super) fn secret_arguments(&self, request: &Request, call: &DecodedRequest) -> Vec<Step> {
        let settings = &self.request;
        let target = settings.is_single().then(|| request.target().ok()).flatten();
        let Some(target) = target.filter(|target| takes_a_secret(&target.method)) else {
            return Vec::new();
        };
        let key = settings.key_for.of(&target.method).unwrap_or(&settings.key);
        let named = key.iter().chain(settings.scope.iter()).chain(settings.find_by.iter());
        let named: Vec<_> = named.map(|path| path.under(settings.item_path())).collect();
        let is_named = |step: &Step| {
            named.iter().any(|it| it.root == Root::Args && it.steps == std::slice::from_ref(step))
        };
        let arguments = call.tree.children(call.args);
        let bare = arguments
            .filter(|it| matches!(call.tree.kind(it.node), Kind::Text | Kind::Binary | Kind::Null));
        bare.map(|it| Step::name(&it.slot.index.to_string())).filter(|it| !is_named(it)).collect()
    }
}
