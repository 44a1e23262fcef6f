//! Rust for what only some operations have: the shapes of matrix products and of image accesses.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::emit::table;
use super::{Isa, Member};
use crate::rust::{camel, int};

/// How a described field becomes the Rust field of the same name.
#[derive(Clone, Copy)]
enum Field {
    Count(&'static str),
    Counts(&'static str),
    Flag(&'static str),
    /// The field's name, and its enum's.
    Choice(&'static str, &'static str),
}

use Field::{Choice, Count, Counts, Flag};

const MATRIX: [Field; 11] = [
    Choice("unit", "MatrixUnit"),
    Choice("result", "MatrixElement"),
    Choice("a", "MatrixElement"),
    Choice("b", "MatrixElement"),
    Choice("addend", "MatrixElement"),
    Count("m"),
    Count("n"),
    Count("k"),
    Count("blocks"),
    Flag("sparse"),
    Count("scale_block"),
];
const MATRIX_FORMAT: [Field; 3] =
    [Count("code"), Choice("element", "MatrixElement"), Count("bits")];
const IMAGE: [Field; 7] = [
    Count("extras"),
    Flag("derivatives"),
    Flag("short_derivatives"),
    Flag("coordinates"),
    Flag("level"),
    Flag("gathers"),
    Counts("parts"),
];
const DIMENSION: [Field; 4] =
    [Count("code"), Count("coordinates"), Count("derivatives"), Flag("multisampled")];

pub(super) fn emit(isa: &Isa) -> Result<TokenStream> {
    let matrices = by_operation(isa, "MatrixProduct", "matrix", &MATRIX)?;
    let formats = all(isa, "MatrixFormat", "MATRIX_FORMATS", &MATRIX_FORMAT)?;
    let images = by_operation(isa, "ImageAccess", "image", &IMAGE)?;
    let dimensions = all(isa, "ImageDimension", "IMAGE_DIMENSIONS", &DIMENSION)?;
    Ok(quote!(#matrices #formats #images #dimensions))
}

/// The record as a value of the Rust type that is named like its class.
fn value(record: Record, class: &str, fields: &[Field]) -> Result<TokenStream> {
    let field = |&field: &Field| {
        let (name, value) = match field {
            Count(name) => {
                let count = int(record.get::<u8>(name)?);
                (name, quote!(#count))
            }
            Counts(name) => {
                let counts: Vec<u8> = record.get(name)?;
                (name, quote!(&[#(#counts),*]))
            }
            Flag(name) => {
                let flag: bool = record.get(name)?;
                (name, quote!(#flag))
            }
            Choice(name, among) => {
                let (among, member) =
                    (format_ident!("{among}"), camel(record.get::<Member>(name)?.name));
                (name, quote!(#among::#member))
            }
        };
        let name = format_ident!("{name}");
        Ok(quote!(#name: #value))
    };
    let (class, fields) =
        (format_ident!("{class}"), fields.iter().map(field).collect::<Result<Vec<_>>>()?);
    Ok(quote!(#class { #(#fields),* }))
}

/// A table of every record of a class.
fn all(isa: &Isa, class: &str, name: &str, fields: &[Field]) -> Result<TokenStream> {
    let rows = isa.records.defs_of(class).map(|record| value(record, class, fields));
    Ok(table(name, class, rows.collect::<Result<Vec<_>>>()?))
}

/// A method of `Op` that gives the fields of the operations of a class.
fn by_operation(isa: &Isa, class: &str, method: &str, fields: &[Field]) -> Result<TokenStream> {
    let operations = isa.operations.iter().filter(|operation| operation.record.is_a(class));
    let arms = operations.map(|operation| {
        let (variant, value) = (operation.variant(), value(operation.record, class, fields)?);
        Ok(quote!(Op::#variant => Some(&#value),))
    });
    let arms = arms.collect::<Result<Vec<_>>>()?;
    let (class, method) = (format_ident!("{class}"), format_ident!("{method}"));
    Ok(quote! {
        impl Op {
            pub fn #method(self) -> Option<&'static #class> {
                match self { #(#arms)* _ => None }
            }
        }
    })
}
