//! A route's `proto` file.

use std::path::Path;

use backorder_codec::ProtoSchema;

pub fn load(_file: &Path, _service: &str, _method: &str) -> Result<ProtoSchema, String> {
    Err("protobuf calls are not supported yet".into())
}
