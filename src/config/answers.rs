//! The settings of a route that say what A gets back.

use std::path::Path;
use std::sync::Arc;

use super::error::Problem;
use super::routes::{Answer, RouteSettings};
use crate::ledger::Mode;
use crate::mapping::{AcceptValue, Mapping};
use crate::route::{Answering, Recipient};

pub(super) fn answering(
    route: &RouteSettings,
    mapping: &Mapping,
    mode: Mode,
) -> Result<Answering, Problem> {
    let default = if route.from.is_some() { Answer::Accepted } else { Answer::Provider };
    let answer = route.answer.as_ref().map_or(default, |answer| answer.value);
    let refuse = |why: &dyn std::fmt::Display| match &route.answer {
        Some(answer) => Err(Problem::at(answer, why)),
        None => Err(Problem::at(&route.name, why)),
    };
    let for_accepted =
        route.accept_with.is_some() || route.accept_for.is_some() || route.order_by.is_some();
    if for_accepted && answer != Answer::Accepted {
        return refuse(
            &"`accept_for`, `accept_with` and `order_by` go with `answer: accepted` only",
        );
    }
    if route.hold.is_some() && answer != Answer::Merged {
        return refuse(&"`hold` goes with `answer: merged` only");
    }
    match answer {
        Answer::Provider => Ok(Answering::Provider),
        _ if mode == Mode::Never => refuse(&"this answer needs `resend.mode` subset or whole"),
        Answer::Merged => match mapping.check_mergeable() {
            Ok(()) => Ok(Answering::Merged(route.hold.unwrap_or_default())),
            Err(why) => refuse(&why),
        },
        Answer::Accepted => {
            let value = route.accept_with.clone().unwrap_or_default();
            let by_method = route.accept_for.clone().unwrap_or_default();
            let needs_keys = by_method.values().chain([&value]).any(AcceptValue::needs_keys);
            if needs_keys && !mapping.is_keyed() {
                return refuse(&"`$keys` needs a `request.key`");
            }
            if let Some(path) = &route.order_by {
                if mode == Mode::Whole {
                    return Err(Problem::at(path, "`order_by` needs `resend.mode: subset`"));
                }
                path.value.check_as_value_of_call().map_err(|why| Problem::at(path, why))?;
            }
            let order_by = route.order_by.clone().map(|it| it.value);
            Ok(Answering::Accepted { value, by_method, order_by })
        }
    }
}

pub(super) fn recipient(
    route: &RouteSettings,
    folder: &Path,
) -> Result<Option<Arc<Recipient>>, Problem> {
    let recipient = route.callback.as_ref().map(|callback| {
        Recipient::new(&callback.value, folder)
            .map(Arc::new)
            .map_err(|why| Problem::at(callback, why))
    });
    recipient.transpose()
}
