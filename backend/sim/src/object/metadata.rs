//! Reads what the metadata note says about each kernel.

use rmpv::Value;

use crate::error::{Result, fail};

/// Real metadata nests five deep, and the reader counts each level twice.
const MAX_DEPTH: usize = 64;

pub(crate) struct Signature {
    pub name: String,
    /// The name of its descriptor.
    pub symbol: String,
    /// The hidden ones included.
    pub parameters: Vec<Parameter>,
    pub kernarg_bytes: u32,
    pub wave_size: u32,
    pub max_workgroup_size: u32,
    pub required_block: Option<[u32; 3]>,
    /// The workgroups in a cluster, if they form clusters.
    pub cluster: Option<[u32; 3]>,
}

pub(crate) struct Parameter {
    pub kind: String,
    pub offset: u32,
    pub size: u32,
    /// For a pointer to LDS, the alignment of what it points to.
    pub pointee_alignment: u32,
}

impl Parameter {
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }

    pub fn points_to_lds(&self) -> bool {
        self.kind == "dynamic_shared_pointer"
    }
}

pub(super) fn read(mut note: &[u8]) -> Result<Vec<Signature>> {
    let top = match rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH) {
        Ok(top) => top,
        Err(error) => fail!(Object, "the metadata is not MessagePack: {error}"),
    };
    required(&top, "amdhsa.version", Value::as_array)?;
    required(&top, "amdhsa.kernels", Value::as_array)?.iter().map(signature).collect()
}

fn signature(kernel: &Value) -> Result<Signature> {
    let parameters = optional(kernel, ".args", Value::as_array)?.into_iter().flatten();
    let triple = |value: &Value| {
        value.as_array()?.iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let signature = Signature {
        name: required(kernel, ".name", Value::as_str)?.to_owned(),
        symbol: required(kernel, ".symbol", Value::as_str)?.to_owned(),
        parameters: parameters.map(parameter).collect::<Result<_>>()?,
        kernarg_bytes: required(kernel, ".kernarg_segment_size", number)?,
        wave_size: required(kernel, ".wavefront_size", number)?,
        max_workgroup_size: required(kernel, ".max_flat_workgroup_size", number)?,
        required_block: optional(kernel, ".reqd_workgroup_size", triple)?,
        cluster: optional(kernel, ".cluster_dims", triple)?.filter(|&sizes| sizes != [0; 3]),
    };
    let end = |parameter: &Parameter| u64::from(parameter.offset) + u64::from(parameter.size);
    if signature.parameters.iter().any(|each| end(each) > signature.kernarg_bytes.into()) {
        fail!(Object, "an argument of `{}` lies outside its kernarg segment", signature.name);
    }
    Ok(signature)
}

fn parameter(entry: &Value) -> Result<Parameter> {
    Ok(Parameter {
        kind: required(entry, ".value_kind", Value::as_str)?.to_owned(),
        offset: required(entry, ".offset", number)?,
        size: required(entry, ".size", number)?,
        pointee_alignment: optional(entry, ".pointee_align", number)?.unwrap_or(1).max(1),
    })
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn optional<'a, T>(
    map: &'a Value,
    key: &str,
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>> {
    let entry = map.as_map().into_iter().flatten().find(|entry| entry.0.as_str() == Some(key));
    match entry.map(|entry| convert(&entry.1)) {
        Some(None) => fail!(Object, "`{key}` in the metadata has the wrong type"),
        found => Ok(found.flatten()),
    }
}

fn required<'a, T>(
    map: &'a Value,
    key: &str,
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Result<T> {
    match optional(map, key, convert)? {
        Some(value) => Ok(value),
        None => fail!(Object, "the metadata lacks `{key}`"),
    }
}
