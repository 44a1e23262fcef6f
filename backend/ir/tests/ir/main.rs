//! Tests of reading, verifying and preparing IR.

mod errors;
mod passes;
mod reading;
mod robustness;
mod shape;

use gfxc_ir::{Error, Module};

/// Uses most of the grammar.
const SAMPLE: &str = include_str!("sample.ll");

fn describe(text: &str, error: Error) -> String {
    let (line, column) = error.line_and_column(text.as_bytes());
    format!("{line}:{column}: {error}")
}

fn parsed(text: &str) -> Module {
    gfxc_ir::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{}", describe(text, error)))
}

/// The error is `line:column: message`.
fn try_prepare(text: &str) -> Result<Module, String> {
    let mut module = gfxc_ir::parse(text.as_bytes()).map_err(|error| describe(text, error))?;
    gfxc_ir::prepare(&mut module, gfxc_ir::AtomicSupport::INTEGERS, gfxc_ir::Inlining::Selective)
        .map_err(|error| describe(text, error))?;
    Ok(module)
}

fn prepared(text: &str) -> Module {
    try_prepare(text).unwrap()
}
