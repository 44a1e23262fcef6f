//! The checks on meanings, with faulty additions to the real descriptions.

use gfxc_generator::Processors;
use gfxc_generator::isa::Isa;
use gfxc_generator::meaning::Meanings;
use gfxc_tdl::{Sources, load};

/// Descriptions and the errors that they cause. `OP` becomes the name of a new operation.
#[rustfmt::skip]
const FAULTS: &[(&str, &str)] = &[
    ("def OP : Valu<f32, [f32, i32]>; def : Meaning<[OP], (src0 + src1)>;", "expected f32, found int"),
    ("def OP : Valu<f16, [f64]>; def : Meaning<[OP], src0>;", "expected f16, found f64"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], (src0 + src2)>;", "there is no `src2` to read here"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], dst>;", "there is no `dst` to read here"),
    ("def OP : Salu<u32, [u32]>; def : Meaning<[OP], (src0 + scc)>;", "there is no `scc` to read here"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], bitop3>;", "there is no `bitop3` to read here"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], (if src0 { 1 } else { 0 })>;", "expected bool, found int"),
    ("def OP : Valu<f32, [f32]>; def : Meaning<[OP], (src0 << src0)>;", "`<<` does not apply to f32"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], count_one(src0)>;", "did you mean `count_ones`?"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], sext(src0)>;", "`sext` takes 2 arguments, not 1"),
    ("def OP : Valu<f32, [f32]>; def : Meaning<[OP], sqrt(2.0)>;", "needs a float whose format is known"),
    ("def OP : Valu<u32, [v2u16]>; def : Meaning<[OP], src0[2]>;", "a pair has elements 0 and 1"),
    ("def OP : Salu<u32, [u32]>; def : Meaning<[OP], src0.at(0)>;", "`at` reads an operand of a vector operation"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], \"text\">;", "has no value in a meaning"),
    ("def OP : Valu<u32, [b128]>; def : Meaning<[OP], 0>;", "has a `b128`, which no meaning can hold"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP]>;", "writes `dst`, so it needs `result`"),
    ("def OP : Salu<u32, [u32]> { let writes = [scc]; } def : Meaning<[OP], 0>;", "writes `scc`, so it needs `flag`"),
    ("def OP : Valu<u32, [u32]>; def : Meaning<[OP], 0, true>;", "does not write `sdst`, so it cannot have `flag`"),
    ("def : Meaning<[v_add_f32], src0>;", "`v_add_f32` already has a meaning"),
    ("def : Meaning<[s_endpgm]>;", "`s_endpgm` is not an ALU operation"),
    ("def : BranchMeaning<[s_branch], true>;", "`s_branch` is not a conditional branch"),
    ("def : Function<again(x), again(x)>; def OP : Valu<u32, [u32]>; def : Meaning<[OP], again(1)>;", "`again` calls itself"),
    ("def : Function<fma(x), x>;", "there is already a function called `fma`"),
    ("def : Function<twice(x, x), x>;", "expected a name and parameters"),
    ("def OP : LdsLoad<b64>; def : Transfer<[OP], 4>;", "has registers for 8 bytes at an address, not 4"),
    ("def OP : LdsLoad<b32>; def : Transfer<[OP], 4> { let stride = 4; }", "needs a `stride` if it has two addresses"),
    ("def OP : LdsLoad<b64>; def : Transfer<[OP], 8, element_bits = 16>;", "exactly if it transposes"),
    ("def OP : LdsLoad<b64>; def : Transfer<[OP], 8, source_bits = [1, 1]>;", "in another order"),
    ("def OP : Lds<[], [u32]> { let tags = [atomic]; } def : AtomicMeaning<[OP], u64, data>;", "sends 32 bits, not 64"),
    ("def : DppControl<0xff, 0x100, lane>;", "some of these controls already have a meaning"),
    ("def : ClearsHighHalf<always, [v_mul_f32]>;", "`v_mul_f32` has no 16-bit result"),
];

/// Loading is what takes time, so all faults are added at once.
#[test]
fn faulty_meanings_are_refused() {
    let targets = concat!(env!("CARGO_MANIFEST_DIR"), "/../targets");
    let folders = ["processors", "isa", "meaning"].map(|folder| format!("{targets}/{folder}"));
    let mut sources = Sources::from_folders(folders).unwrap();
    for (index, (text, _)) in FAULTS.iter().enumerate() {
        sources
            .add_text(format!("fault{index}.tdl"), &text.replace("OP", &format!("added{index}")));
    }
    sources.add_text("fine.tdl", "def with_no_meaning : Valu<u32, [u32]>;");
    let records = load(&mut sources).unwrap_or_else(|errors| panic!("{}", errors.render(&sources)));
    let outcome = Processors::read(&records).and_then(|processors| {
        let isa = Isa::read(&processors)?;
        Meanings::read(&processors, &isa).map(drop)
    });
    let errors: Vec<_> = outcome.unwrap_err().iter().map(|error| error.render(&sources)).collect();
    for (index, (text, wanted)) in FAULTS.iter().enumerate() {
        let place = format!("fault{index}.tdl");
        let found = errors.iter().any(|error| error.contains(&place) && error.contains(wanted));
        assert!(found, "no `{wanted}` for `{text}` in:\n{}", errors.concat());
    }
    assert_eq!(errors.len(), FAULTS.len(), "{}", errors.concat());
}
