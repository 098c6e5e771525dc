//! Checks a route's `protocol`, `headers` and `classes`.

use std::sync::Arc;

use backorder_codec::convert::{ArrayBody, Invoke, Rules};
use http::HeaderName;
use serde_saphyr::Spanned;

use super::error::Problem;
use super::routes::RouteSettings;
use crate::discovery::Protocol;
use crate::mapping::Mapping;
use crate::proxy::Types;
use crate::units::Names;
use crate::upstream::JsonToDubbo;

/// `mapping` is that of a tracked route.
pub(super) fn json_to_dubbo(
    route: &RouteSettings,
    mapping: Option<&Mapping>,
) -> Result<Option<Arc<JsonToDubbo>>, Problem> {
    // A queue's messages are made into Triple calls, which then need no conversion.
    let is_as_made = |it: &Spanned<Protocol>| route.from.is_some() && it.value != Protocol::Dubbo;
    let Some(protocol) = route.protocol.as_ref().filter(|it| !is_as_made(it)) else {
        let Some(stray) = route.headers.iter().chain(&route.classes).next() else {
            return Ok(None);
        };
        return Err(Problem::at(stray, "`headers` and `classes` need `protocol: dubbo`"));
    };
    let refuse = |why: &str| Problem::at(protocol, why);
    if protocol.value != Protocol::Dubbo {
        return Err(refuse("calls are converted only to `dubbo`: for Triple, leave this out"));
    }
    if route.proto.is_some() {
        return Err(refuse("a protobuf method cannot be called over dubbo://: remove `proto`"));
    }
    let methods = route.method.clone();
    let methods = methods.ok_or_else(|| refuse("add `method`: only what it names is exposed"))?;
    let types = route.types.as_ref().map(Types::class_names).transpose();
    for class in &route.classes {
        Names::check_letters("classes", &class.value, "._$")
            .map_err(|why| Problem::at(class, why))?;
    }
    let classes = route.classes.iter().map(|class| class.value.clone()).collect();
    // B must get the arguments in which the mapping has found the items.
    let array = if route.types.as_ref().is_some_and(Types::is_one_list) {
        ArrayBody::OneList
    } else if mapping.is_some_and(|mapping| !mapping.expects_positional_args()) {
        ArrayBody::ByShape
    } else {
        ArrayBody::Arguments
    };
    Ok(Some(Arc::new(JsonToDubbo {
        methods,
        types: types.map_err(|why| refuse(&why))?,
        group: route.group.clone(),
        version: route.version.clone(),
        headers: route.headers.iter().map(header).collect::<Result<_, _>>()?,
        rules: Rules { classes, array },
        learned: Default::default(),
    })))
}

fn header(name: &Spanned<String>) -> Result<(HeaderName, String), Problem> {
    let header = HeaderName::from_bytes(name.value.as_bytes()).ok();
    let header = header.filter(|header| !header.as_str().contains('*'));
    let header = header.ok_or_else(|| Problem::at(name, "write the whole name of one header"))?;
    if Invoke::OWN_ATTACHMENTS.contains(&header.as_str()) {
        return Err(Problem::at(name, "the proxy sets this attachment itself: remove it"));
    }
    Ok((header, name.value.clone()))
}
