//! Intrinsics that are one instruction whose operands can have any number of registers.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::Selection;
use super::intrinsics::variant;
use crate::rust::{Pool, camel, int};

/// The most modifiers that one constant sets: see `gfxc_targets::select::Constant`.
const FIELDS: usize = 3;

fn emit_parameter(record: Record) -> Result<TokenStream> {
    if record.is_a("Passed") {
        let (role, takes_zero) = (camel(record.get("role")?), record.get::<bool>("takes_zero")?);
        return Ok(quote!(WideParameter::Passed { role: Role::#role, takes_zero: #takes_zero }));
    }
    let mut fields = Vec::new();
    for field in record.get::<Vec<Record>>("fields")? {
        let [width, to, from] = ["width", "to", "from"].map(|name| field.get::<u8>(name));
        let (modifier, width, to, from) = (camel(field.get("modifier")?), width?, to?, from?);
        if [width, to, from].iter().any(|&count| count > 15) {
            return Err(field.error("`width`, `to` and `from` are at most 15"));
        }
        fields.push(quote!(Some(ModifierBits {
            modifier: Modifier::#modifier, width: #width, to: #to, from: #from
        })));
    }
    if fields.len() > FIELDS {
        return Err(record.error(format!("a constant sets at most {FIELDS} modifiers")));
    }
    fields.resize(FIELDS, quote!(None));
    let (bits, limit) = (int(record.get::<u8>("bits")?), int(record.get::<u16>("limit")?));
    let optional: bool = record.get("optional")?;
    Ok(quote!(WideParameter::Constant(Constant {
        bits: #bits, limit: #limit, optional: #optional, fields: [#(#fields),*]
    })))
}

/// Every source of the instruction must come from one parameter.
fn check_operands(intrinsic: Record, operation: Record, parameters: &[Record]) -> Result<()> {
    let operands: Vec<Record> = operation.get("operands")?;
    if operands.first().is_none_or(|first| first.get("written") != Ok(true)) {
        return Err(intrinsic.error(format!("`{operation}` has no result")));
    }
    for operand in operands.into_iter().skip(1) {
        let role: &str = operand.get("role")?;
        let passes =
            |parameter: &&Record| parameter.is_a("Passed") && parameter.get("role") == Ok(role);
        if parameters.iter().filter(passes).count() != 1 {
            let message = format!("exactly one parameter must give the `{role}` of `{operation}`");
            return Err(intrinsic.error(message));
        }
    }
    Ok(())
}

impl Selection<'_> {
    pub(super) fn emit_wide_intrinsics(&self) -> Result<TokenStream> {
        let (mut pool, mut arms) = (Pool::new("PARAMETERS"), Vec::new());
        for record in
            self.intrinsics.iter().map(|it| it.record).filter(|it| it.is_a("WideIntrinsic"))
        {
            let parameters: Vec<Record> = record.get("parameters")?;
            let operations: Vec<Record> = record.get("operations")?;
            operations.iter().try_for_each(|&it| check_operands(record, it, &parameters))?;
            let parameters =
                parameters.into_iter().map(emit_parameter).collect::<Result<Vec<_>>>()?;
            let (name, parameters) =
                (variant(record), pool.array(&quote!(WideParameter), &parameters));
            let operations = operations.iter().map(|operation| camel(operation.name()));
            let flags = record.get::<Vec<&str>>("flags")?.into_iter().map(camel);
            arms.push(quote!(Intrinsic::#name => Wide {
                operations: &[#(Op::#operations),*], parameters: &#parameters, flags: &[#(Modifier::#flags),*]
            }));
        }
        let statics = pool.finish();
        Ok(quote! {
            #statics

            impl Intrinsic {
                /// Its instructions and parameters, if it is a `WideIntrinsic`.
                pub fn wide(self) -> Option<Wide> {
                    Some(match self { #(#arms,)* _ => return None })
                }
            }
        })
    }
}
