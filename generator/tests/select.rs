//! The checks on selection rules, with faulty rules added to the real descriptions.

use gfxc_generator::Processors;
use gfxc_generator::isa::Isa;
use gfxc_generator::select::Selection;
use gfxc_tdl::{Sources, load};

/// The Rust that is generated with `text` added, or the rendered errors.
fn generate(text: &str) -> Result<String, String> {
    let mut sources =
        Sources::from_folders([concat!(env!("CARGO_MANIFEST_DIR"), "/../targets")]).unwrap();
    sources.add_text("added.tdl", text);
    let outcome = load(&mut sources).and_then(|records| {
        let processors = Processors::read(&records)?;
        let selection = Selection::read(&processors, &Isa::read(&processors)?)?;
        Ok(selection.emit()?.to_string())
    });
    outcome.map_err(|errors| errors.render(&sources))
}

/// Each fault is on its own line, and must be reported there.
fn assert_all_reported(faults: &[(&str, &str)]) {
    let text: String = faults.iter().map(|(rule, _)| format!("{rule}\n")).collect();
    let errors = generate(&text).unwrap_err();
    for (line, (rule, expected)) in (1..).zip(faults) {
        let place = format!("added.tdl:{line}:");
        let found =
            errors.split("error: ").any(|error| error.contains(expected) && error.contains(&place));
        assert!(found, "{rule}\nshould give {expected:?}:\n{errors}");
    }
}

#[test]
fn malformed_rules_are_refused() {
    assert_all_reported(&[
        ("def : Rewrite<ad(i32 a, 1), a>;", "there is no operation `ad`"),
        ("def : Rewrite<add(a, 1), a>;", "the type of this `add` is not clear"),
        ("def : Rewrite<add(i32 a), a>;", "takes 2 operands"),
        ("def : Rewrite<add(i32 a, i64 b), a>;", "expected `i32`, found `i64`"),
        ("def : Rewrite<add(i32 a, 1), b>;", "does not name `b`"),
        ("def : Rewrite<add(i32 a, 0x100000000), a>;", "is not an `i32`"),
        ("def : Rewrite<add(i32 a, b), add(a, b + 1)>;", "`b` is not a number"),
        ("def : Rewrite<add(first_lane(i32 a), 1), a>;", "not pure"),
        ("def : Rewrite<smul_hi(i64 a, 1), a>;", "does not take `i64`"),
        ("def : Pattern<add(i32 a, 7), v_add_u33(a, 7)>;", "there is no instruction `v_add_u33`"),
        ("def : Pattern<add(i32 a, 7), v_add_nc_u32(a)>;", "takes 2 sources"),
        ("def : Pattern<add(i64 a, 7), v_add_nc_u32(a, 7)>;", "expected 32 bits, found 64"),
        ("def : Pattern<add(i32 a, 7), v_add_nc_u32(a, 7, clmap = 1)>;", "no modifier `clmap`"),
        ("def : Pattern<fmul(f32 a, 3.0), v_fmac_f32(a, 3.0)>;", "reads its result"),
    ]);
}

#[test]
fn rules_that_cannot_work_are_refused() {
    assert_all_reported(&[
        ("def : Pattern<xor(xor(i32 a, b), c), v_xor3_b32(a, b, c)>;", "has no `v_xor3_b32`"),
        ("def : Pattern<udiv(i32, i32), v_add_nc_u32>;", "can never fire"),
        (
            "def : Pattern<add(i32 a, 9), v_add_nc_u32(a, 9)> { let when = wave32 && wave64; }",
            "no processor",
        ),
        ("extend ir { def lonely : IrOperation<[i32], i32>; }", "no rule handles `lonely`"),
    ]);
}

#[test]
fn the_manuals_new_intrinsic_needs_no_rust() {
    let page = include_str!("../../book/src/selection.md").replace("\r\n", "\n");
    let example = page.split("```").find(|block| block.contains("llvm_example_sad")).unwrap();
    let example = example.strip_prefix("tdl\n").unwrap();
    let generated = generate(example).unwrap();
    assert!(generated.contains("\"llvm.example.sad\"") && generated.contains("Op :: VSadU8"));
}
