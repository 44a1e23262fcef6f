//! Rust for what is the same on every processor: the enums, the operations and inline constants.

use gfxc_tdl::{Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::emit::{Texts, option, run, table};
use super::interner::Runs;
use super::{Isa, Member, Operand, Operation, bit_set};
use crate::rust::{camel, doc, emit_enum, int};

const ENUMS: [&str; 15] = [
    "Tag",
    "Flow",
    "Role",
    "OperandKind",
    "RegisterFile",
    "RegisterNaming",
    "Data",
    "Number",
    "Extent",
    "Modifier",
    "Form",
    "Placement",
    "Restriction",
    "MatrixElement",
    "MatrixUnit",
];

pub(super) fn emit(isa: &Isa, texts: &mut Texts) -> Result<TokenStream> {
    let enums = ENUMS.iter().filter_map(|name| isa.records.enum_named(name)).map(emit_enum);
    let variants: Vec<_> = isa.operations.iter().map(|operation| operation.variant()).collect();
    let docs = isa.operations.iter().map(|operation| doc(operation.record.doc()));
    let count = int(variants.len());

    let mut operands = Runs::default();
    let rows = isa.operations.iter().map(|operation| {
        let sized = operation.operands.iter().map(|it| (it.clone(), fixed_dwords(operation, it)));
        let (name, list) = (texts.add(operation.name), run(&mut operands, &sized.collect::<Vec<_>>()));
        let [tags, reads, writes, restrictions] = [&operation.tags, &operation.reads, &operation.writes, &operation.restrictions].map(|set| int(bit_set(set)));
        let flow = camel(operation.flow.name);
        let commuted = operation.commuted.map(|index| &variants[index]).map_or(quote!(None), |op| quote!(Some(Op::#op)));
        quote!(OpInfo { name: #name, operands: #list, tags: Tags(#tags), reads: Files(#reads), writes: Files(#writes), flow: Flow::#flow, commuted: #commuted, restrictions: Restrictions(#restrictions) })
    });
    let operations = table("OPERATIONS", "OpInfo", rows);
    let operands = table("OPERANDS", "OperandInfo", operands.values.iter().map(operand));
    let most =
        int(isa.operations.iter().map(|operation| operation.operands.len()).max().unwrap_or(0));

    let rows = |class: &str, row: &mut dyn FnMut(Record) -> Result<TokenStream>| {
        isa.records.defs_of(class).map(row).collect::<Result<Vec<_>>>()
    };
    let layouts = rows("DataLayout", &mut data_layout)?;
    let integers =
        table("INLINE_INTEGERS", "InlineIntegers", rows("InlineIntegers", &mut inline_integers)?);
    let floats = table(
        "INLINE_FLOATS",
        "InlineFloat",
        rows("InlineFloat", &mut |row| inline_float(row, texts))?,
    );
    Ok(quote! {
        #(#enums)*

        /// An operation, the same on every processor that has it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Op { #(#docs #variants),* }

        impl Op {
            pub const COUNT: usize = #count;
        }

        pub(super) static ALL_OPS: [Op; #count] = [#(Op::#variants),*];

        /// The most operands that an operation has.
        pub const MAX_OPERANDS: usize = #most;

        impl Data {
            #[inline]
            pub const fn layout(self) -> DataLayout {
                match self { #(#layouts),* }
            }
        }

        #operations #operands #integers #floats
    })
}

fn fixed_dwords(operation: &Operation, operand: &Operand) -> Option<u8> {
    // A buffer load can return a fault status too.
    let may_grow = operand.role.name == "dst" && operation.is("buffer");
    let is_fixed = operand.extent.name == "typed" && !operand.is_lane_mask() && !may_grow;
    is_fixed.then_some(operand.bits.div_ceil(32) as u8)
}

fn operand((operand, fixed_dwords): &(Operand, Option<u8>)) -> TokenStream {
    let fixed_dwords = option(*fixed_dwords);
    let [role, data, constants, extent] =
        [operand.role, operand.data, operand.constants, operand.extent]
            .map(|member| camel(member.name));
    let kinds = int(bit_set(&operand.kinds));
    let Operand { read, written, neg_abs, early_clobber, aligned, .. } = operand;
    let msb_pair = option(operand.msb_pair);
    quote!(OperandInfo {
        role: Role::#role, data: Data::#data, constants: Data::#constants, kinds: Kinds(#kinds), extent: Extent::#extent, fixed_dwords: #fixed_dwords,
        read: #read, written: #written, neg_abs: #neg_abs, early_clobber: #early_clobber, aligned: #aligned, msb_pair: #msb_pair
    })
}

fn data_layout(row: Record) -> Result<TokenStream> {
    let (data, number) =
        (camel(row.get::<Member>("data")?.name), camel(row.get::<Member>("number")?.name));
    let (width, elements) = (row.get::<u8>("width")?, row.get::<u8>("elements")?);
    Ok(
        quote!(Data::#data => DataLayout { number: Number::#number, width: #width, elements: #elements }),
    )
}

fn inline_integers(row: Record) -> Result<TokenStream> {
    let (code, first, last) =
        (row.get::<u8>("code")?, row.get::<i8>("first")?, row.get::<i8>("last")?);
    Ok(quote!(InlineIntegers { code: #code, first: #first, last: #last }))
}

fn inline_float(row: Record, texts: &mut Texts) -> Result<TokenStream> {
    let (text, text_f64) = (texts.add(row.get("text")?), texts.add(row.get("text_f64")?));
    let (code, half, brain) =
        (row.get::<u8>("code")?, row.get::<u16>("as_f16")?, row.get::<u16>("as_bf16")?);
    let (single, double) = (row.get::<u32>("as_f32")?, row.get::<u64>("as_f64")?);
    Ok(quote!(InlineFloat {
        code: #code, text: #text, text_f64: #text_f64, as_f16: #half, as_bf16: #brain, as_f32: #single, as_f64: #double
    }))
}
