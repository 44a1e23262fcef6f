//! Rust for the tables of memory instructions, and of the intrinsics that are one of them.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::Selection;
use super::emit::op;
use crate::rust::{camel, emit_enum, int};

const ENUMS: [&str; 4] = ["MemoryPath", "AtomicStep", "MemoryAction", "Parameter"];

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

fn optional_op(record: Record, field: &str) -> Result<TokenStream> {
    Ok(optional(record.get::<Option<Record>>(field)?.map(op)))
}

/// Short lists laid end to end, so that the rows which use them hold no pointers.
struct Lists<T>(Vec<T>);

impl<T: PartialEq> Lists<T> {
    fn add(&mut self, list: Vec<T>) -> TokenStream {
        let length = list.len();
        let known = self.0.windows(length.max(1)).position(|window| window[..length] == list);
        let start = known.unwrap_or_else(|| {
            self.0.extend(list);
            self.0.len() - length
        });
        let (start, end) = (int(start), int(start + length));
        quote!([#start, #end])
    }
}

impl Selection<'_> {
    pub(super) fn emit_memory(&self) -> Result<TokenStream> {
        let enums = ENUMS.iter().filter_map(|name| self.records.enum_named(name)).map(emit_enum);
        let parts = [self.emit_transfers()?, self.emit_atomics()?, self.emit_memory_intrinsics()?];
        Ok(quote!(#(#enums)* #(#parts)*))
    }

    fn emit_transfers(&self) -> Result<TokenStream> {
        let mut transfers = Vec::new();
        for row in self.records.defs_of("MemoryInstruction") {
            let path = camel(row.get("path")?);
            let (bytes, alignment): (u32, u32) = (row.get("bytes")?, row.get("alignment")?);
            let (load, store) = (op(row.get("load")?), optional_op(row, "store")?);
            let (signed, high) =
                (optional_op(row, "signed_load")?, optional_op(row, "high_store")?);
            let fields = quote! {
                bytes: #bytes, alignment: #alignment, load: #load, store: #store,
                signed_load: #signed, high_store: #high
            };
            transfers.push((bytes, quote!(Transfer { path: MemoryPath::#path, #fields })));
        }
        transfers.sort_by_key(|row| std::cmp::Reverse(row.0));
        let transfers = transfers.into_iter().map(|row| row.1);
        Ok(quote! {
            /// The widest come first.
            pub(super) static TRANSFERS: &[Transfer] = &[#(#transfers),*];
        })
    }

    fn emit_atomics(&self) -> Result<TokenStream> {
        let mut atomics = Vec::new();
        for row in self.records.defs_of("AtomicInstruction") {
            let (path, step) = (camel(row.get("path")?), camel(row.get("step")?));
            let (bytes, expected_first): (u32, bool) =
                (row.get("bytes")?, row.get("expected_first")?);
            let (returning, discarding) =
                (op(row.get("returning")?), optional_op(row, "discarding")?);
            atomics.push(quote!(AtomicRow {
                path: MemoryPath::#path, step: AtomicStep::#step, bytes: #bytes,
                returning: #returning, discarding: #discarding, expected_first: #expected_first
            }));
        }
        Ok(quote!(pub(super) static ATOMICS: &[AtomicRow] = &[#(#atomics),*];))
    }

    fn emit_memory_intrinsics(&self) -> Result<TokenStream> {
        let (mut parameters, mut instructions, mut sizes) =
            (Lists(Vec::new()), Lists(Vec::new()), Lists(Vec::new()));
        let mut rows = Vec::new();
        for record in self.intrinsics.iter().map(|intrinsic| intrinsic.record) {
            if !record.is_a("MemoryIntrinsic") {
                rows.push(quote!(None));
                continue;
            }
            let (action, path) = (camel(record.get("action")?), camel(record.get("path")?));
            let takes = parameters.add(record.get::<Vec<&str>>("parameters")?);
            let whole = instructions.add(record.get::<Vec<Record>>("instructions")?);
            let halves = instructions.add(record.get("half_instructions")?);
            let moves = sizes.add(record.get::<Vec<u8>>("sizes")?);
            let step = record.get::<Option<&str>>("step")?.map(camel);
            let step = optional(step.map(|step| quote!(AtomicStep::#step)));
            let shape = record.get::<Option<Record>>("shape")?.map(emit_shape).transpose()?;
            let first = record.get::<Vec<Record>>("instructions")?.first().copied();
            let gathers = shape.is_some() && first.map_or(Ok(false), |op| op.get("gathers"))?;
            let shape = optional(shape);
            let asynchronous: bool = record.get("asynchronous")?;
            rows.push(quote!(Some(MemoryIntrinsic {
                action: MemoryAction::#action, path: MemoryPath::#path, step: #step,
                shape: #shape, gathers: #gathers, asynchronous: #asynchronous,
                parameters: #takes, instructions: #whole, half_instructions: #halves, sizes: #moves
            })));
        }
        let parameters = parameters.0.into_iter().map(camel);
        let (instructions, sizes) = (instructions.0.into_iter().map(op), sizes.0);
        Ok(quote! {
            /// By intrinsic.
            pub(super) static MEMORY_INTRINSICS: &[Option<MemoryIntrinsic>] = &[#(#rows),*];
            pub(super) static MEMORY_PARAMETERS: &[Parameter] = &[#(Parameter::#parameters),*];
            pub(super) static MEMORY_INSTRUCTIONS: &[Op] = &[#(#instructions),*];
            pub(super) static MEMORY_SIZES: &[u8] = &[#(#sizes),*];
        })
    }
}

fn emit_shape(shape: Record) -> Result<TokenStream> {
    let (kind, layered): (Record, bool) = (shape.get("dimension")?, shape.get("layered")?);
    let (code, coordinates, gradients): (u8, u8, u8) =
        (kind.get("code")?, kind.get("coordinates")?, kind.get("derivatives")?);
    Ok(quote!(ImageShape {
        code: #code, coordinates: #coordinates, gradients: #gradients, layered: #layered
    }))
}

/// A call of a `MemoryIntrinsic`, in the notation of the `example` field.
pub fn example_of(record: Record) -> Result<String> {
    let (data, parameters): (&str, Vec<&str>) =
        (record.get("data_type")?, record.get("parameters")?);
    let kind = record
        .get::<Option<Record>>("shape")?
        .map(|shape| shape.get::<Record>("dimension"))
        .transpose()?;
    let count = |field| kind.map_or(Ok(1), |kind| kind.get::<u8>(field));
    let place = if parameters.contains(&"sampler") { "float" } else { "i32" };
    let mut arguments = Vec::new();
    for &parameter in &parameters {
        let (argument, count) = match (parameter, record.get("path")?) {
            ("data" | "expected", _) => (data, 1),
            ("pointer", "flat") => ("ptr", 1),
            ("pointer", "lds") | ("lds_base" | "lds_pointer", _) => ("ptr addrspace(3)", 1),
            ("pointer" | "any_pointer", _) => ("ptr addrspace(1)", 1),
            ("resource", _) if record.name().contains("_ptr_") => ("ptr addrspace(8)", 1),
            ("resource" | "sampler", _) => ("<4 x i32>", 1),
            ("image", _) => ("<8 x i32>", 1),
            ("bias" | "reference", _) => ("float", 1),
            ("gradients", _) => ("float", count("derivatives")?),
            ("coordinates", _) => (place, count("coordinates")?),
            ("level", _) => (place, 1),
            ("size", _) => ("i32 4", 1),
            ("channels" | "format", _) => ("i32 1", 1),
            ("offset" | "fault_control" | "policy", _) => ("i32 0", 1),
            ("unnormalized" | "volatility", _) => ("i1 false", 1),
            ("count", _) => ("i16 0", 1),
            _ => ("i32", 1),
        };
        arguments.extend(std::iter::repeat_n(argument, count.into()));
    }
    let gives_data =
        matches!(record.get("action")?, "load" | "ordered_load" | "scalar_load" | "update");
    Ok(format!("{} ({})", if gives_data { data } else { "void" }, arguments.join(", ")))
}
