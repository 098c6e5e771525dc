//! What the choice of a route asks of a call, besides its target.

use backorder_codec::Request;

use super::types::Parameters;
use crate::traffic::{Protocol, Signature};

/// A call, or what the traffic counts have kept of one. All but `is_http` may cost a decoding.
pub trait CallFacts {
    fn is_http(&self) -> bool;

    fn parameters(&self) -> Parameters;

    /// Empty if there is no group, and None if the call cannot be read.
    fn readable_group(&self) -> Option<String>;

    /// The `version` attachment of a dubbo:// call.
    fn attached_version(&self) -> Option<String>;
}

impl CallFacts for Request {
    fn is_http(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    fn parameters(&self) -> Parameters {
        Parameters::of(self)
    }

    fn readable_group(&self) -> Option<String> {
        self.group().ok()
    }

    fn attached_version(&self) -> Option<String> {
        let Self::Dubbo(call) = self else { return None };
        call.attachment("version").ok()?
    }
}

impl CallFacts for Signature {
    fn is_http(&self) -> bool {
        self.protocol != Protocol::Dubbo
    }

    fn parameters(&self) -> Parameters {
        self.types.clone().map_or(Parameters::Unknown, Parameters::Named)
    }

    fn readable_group(&self) -> Option<String> {
        Some(self.group.clone())
    }

    fn attached_version(&self) -> Option<String> {
        None
    }
}
