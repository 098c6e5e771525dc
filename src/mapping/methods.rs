//! The services and methods whose calls a mapping reads, and what it says of a call that does not fit.

use backorder_codec::Request;
use itertools::Itertools;

use super::{Items, Mapping, Unreadable};
use crate::units::Names;

/// The longest signature that a reason quotes.
const SIGNATURE_LEN_MAX: usize = 200;

#[derive(Default)]
pub struct Methods {
    pub services: Names,
    pub names: Names,
}

impl Mapping {
    /// Says whose calls the mapping reads. Until then it takes all for calls of one method.
    pub fn for_methods(self, methods: Methods) -> Self {
        Self { methods: Some(methods), ..self }
    }

    /// The service and the method, if the route has no other.
    pub fn only_method(&self) -> Option<(&str, &str)> {
        let Methods { services, names } = self.methods.as_ref()?;
        services.only().zip(names.only())
    }

    pub fn has_several_methods(&self) -> bool {
        self.methods.is_some() && self.only_method().is_none()
    }

    pub(super) fn has_several_services(&self) -> bool {
        self.methods.as_ref().is_some_and(|methods| methods.services.only().is_none())
    }

    /// Whether a key counts only within its service. For single calls it always does, so that their
    /// route can gain a service while items are open.
    pub(super) fn tells_services_apart(&self) -> bool {
        self.is_single() || self.has_several_services()
    }

    /// Whether the method is part of an item's content.
    pub(super) fn tells_methods_apart(&self) -> bool {
        self.is_single() || self.has_several_methods()
    }

    /// Adds to `why` what the call is, and the line that would make it fit.
    #[cold]
    pub(super) fn misfit(&self, call: &Request, why: Unreadable) -> Unreadable {
        let Some(target) = call.target().ok().filter(|_| !why.is_of_the_message()) else {
            return why;
        };
        let method = &target.method;
        let types = call.parameter_types().ok().flatten();
        let mut remedies = Vec::new();
        if self.is_single() && self.has_several_methods() {
            remedies.push(format!("name its key here, like `key_for: {{{method}: args.0}}`"));
        }
        if let Some(types) = &types {
            // YAML would take the brackets of an array for a list.
            let mut quoted = types
                .iter()
                .map(|it| if it.ends_with(']') { format!("\"{it}\"") } else { it.clone() });
            remedies
                .push(format!("give it an earlier route with `types: [{}]`", quoted.join(", ")));
        }
        let signature = signature_of(method, types.as_deref());
        if remedies.is_empty() || signature.len() > SIGNATURE_LEN_MAX {
            return why;
        }
        let remedies = remedies.join(", or ");
        Unreadable::new(format_args!(
            "{why}. The call is {signature}: if it has another shape, {remedies}"
        ))
    }
}

fn signature_of(method: &str, types: Option<&[String]>) -> String {
    types.map_or_else(|| method.to_owned(), |types| format!("{method}({})", types.join(", ")))
}

impl Items<'_> {
    /// Such as `save(com.acme.User, int)`, or only `save` where the call names no types.
    pub fn signature(&self) -> Result<String, Unreadable> {
        let types = self.request.parameter_types()?;
        let mut signature = signature_of(&self.request.target()?.method, types.as_deref());
        // Go and gRPC spell the same method with a capital.
        signature.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
        Ok(signature)
    }
}
