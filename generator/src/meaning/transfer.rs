//! The shapes of loads and stores.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use crate::isa::{Member, Operation};
use crate::rust::{camel, int};

const UNMOVED: [u8; 9] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transfer<'a> {
    pub bytes: u32,
    pub signed: bool,
    pub part: &'a str,
    pub stride: u16,
    pub element_bits: u8,
    pub source_bits: [u8; 9],
}

impl<'a> Transfer<'a> {
    pub fn whole(bytes: u32) -> Self {
        Transfer {
            bytes,
            signed: false,
            part: "whole",
            stride: 0,
            element_bits: 0,
            source_bits: UNMOVED,
        }
    }

    /// Reads a shape, and checks that it suits the registers of `operation`.
    pub fn read(record: Record<'a>, operation: &Operation) -> Result<Self> {
        let listed: Vec<u8> = record.get("source_bits")?;
        let transfer = Transfer {
            bytes: record.get::<u8>("bytes")?.into(),
            signed: record.get("signed")?,
            part: record.get::<Member>("part")?.name,
            stride: record.get("stride")?,
            element_bits: record.get("element_bits")?,
            source_bits: UNMOVED.map(|bit| listed.get(usize::from(bit)).copied().unwrap_or(bit)),
        };
        let Transfer { bytes, signed, part, stride, element_bits, source_bits } = transfer;
        let error = |message: &str| Err(record.error(format!("`{}` {message}", operation.name)));
        if !operation.is("load") && !operation.is("store") {
            return error("is not a load or a store");
        }
        if !matches!(bytes, 1 | 2) && (bytes == 0 || bytes % 4 != 0) {
            return error(&format!("cannot move {bytes} bytes"));
        }
        if bytes >= 4 && (signed || part != "whole") {
            return error("moves whole dwords, so it has no sign to extend and no half to choose");
        }
        if (stride != 0) != operation.modifiers.iter().any(|modifier| modifier.name == "offset0") {
            return error("needs a `stride` if it has two addresses, and only then");
        }
        if operation.is("cross_lane")
            != (8 * bytes).checked_div(element_bits.into()).is_some_and(u32::is_power_of_two)
        {
            return error(
                "needs `element_bits`, for a power of two of elements, exactly if it transposes",
            );
        }
        if listed.len() > UNMOVED.len() || !UNMOVED.iter().all(|bit| source_bits.contains(bit)) {
            return error("needs `source_bits` that put up to 9 bits in another order");
        }
        let register_bytes = match (operation.operand("data"), operation.operand("dst")) {
            _ if operation.is("to_lds") || operation.is("from_lds") => None,
            (Some(data), _) => Some(data.bits / 8),
            (None, dst) => dst.map(|dst| dst.bits / if stride == 0 { 8 } else { 16 }),
        };
        match register_bytes {
            Some(held) if held != bytes.max(4) => {
                error(&format!("has registers for {held} bytes at an address, not {bytes}"))
            }
            _ => Ok(transfer),
        }
    }

    pub fn emit(self) -> TokenStream {
        let (bytes, part, stride) = (int(self.bytes), camel(self.part), int(self.stride));
        let Transfer { signed, element_bits, source_bits, .. } = self;
        quote!(Transfer {
            bytes: #bytes, signed: #signed, part: Part::#part, stride: #stride,
            element_bits: #element_bits, source_bits: [#(#source_bits),*]
        })
    }
}
