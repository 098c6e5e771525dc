//! A call in JSON as a generic call over dubbo://, and its reply as JSON.
//!
//! B builds its arguments from maps, lists and scalars, and the proxy does not know B's types. So a
//! value first goes in the form that B either reads exactly or refuses. B refuses before its method
//! runs, and its error says enough to choose another form. A [`Conversion`] is that exchange.

mod adaptation;
mod arguments;
mod complaint;
mod conversion;
mod form;
mod invoke;
mod jackson;
mod place;
mod probe;
mod returned;

pub use arguments::{ArrayBody, Rules};
pub use conversion::{Conversion, Ending};
pub use invoke::Invoke;
pub use place::Forms;

/// Why a call cannot be converted. It is the caller's fault, and B has not seen the call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadCall {
    #[error("the body cannot be read: {0}")]
    Unreadable(#[from] crate::Error),
    #[error("a `class` key must name one of the route's `classes`")]
    Class,
    #[error("an object has the key `{0:.200}` twice")]
    DuplicateKey(String),
    #[error("B wants a {class} where the call has `{value:.200}`")]
    Unfit { class: &'static str, value: String },
    #[error(
        "B would misread the last argument if it is a date: write it in ISO 8601 with a `T`, or \
         set the route's `types`"
    )]
    LastDate,
    #[error("a number has over 1,024 characters, or an exponent of over three digits")]
    Number,
    #[error("the call would be larger than {0} bytes in Hessian2")]
    TooLarge(usize),
}
