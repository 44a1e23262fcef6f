//! Lines of bytes and text that LLVM turns into one another, which we must too.
//!
//! `GFXC_VECTORS` names a folder of other `PROCESSOR.tsv` files to use in place of the shared ones.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use gfxc_tests::shared;

use crate::{THE_TWELVE, assert_none, check_both_ways, target, unhex};

/// The lines of each of the twelve.
pub fn read() -> Option<[String; 12]> {
    let given = env::var_os("GFXC_VECTORS").map(PathBuf::from);
    let folder = given.or_else(|| shared::unpack("isa/vectors.tar.xz"))?;
    Some(
        THE_TWELVE
            .map(|processor| fs::read_to_string(folder.join(format!("{processor}.tsv"))).unwrap()),
    )
}

/// Why we may differ from LLVM on this text. The book lists the same kinds.
pub fn known_difference(text: &str) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    if starts(&["global_", "cluster_"]) && text.contains(" exec") {
        Some("`exec` as a base address")
    } else if starts(&[
        "s_store",
        "s_scratch_store",
        "s_buffer_store",
        "s_atomic",
        "s_buffer_atomic",
    ]) && text.split(' ').nth(1) == Some("null,")
    {
        Some("`null` as wide scalar data")
    } else if starts(&["v_readfirstlane", "v_readlane"]) && text.contains("lds_direct") {
        Some("a lane of `lds_direct`")
    } else if starts(&["v_cvt_pk_fp8_f16", "v_cvt_pk_bf8_f16"]) {
        Some("a literal where an inline constant would do")
    } else if text.contains(":: v_dual_dot2acc_f32_bf16") {
        Some("a bank conflict that LLVM overlooks")
    } else if starts(&["v_wmma"]) && text.contains(", null") {
        Some("`null` as the addend of a product")
    } else if text
        .strip_prefix("s_cvt_f32_f16")
        .and_then(|rest| rest.split_once("0x"))
        .is_some_and(|(_, digits)| digits.len() > 4)
    {
        Some("a literal that is wider than its operand")
    } else {
        None
    }
}

#[test]
fn vectors_pass_both_ways() {
    let Some(vectors) = read() else { return };
    let mut faults = Vec::new();
    for (processor, vectors) in THE_TWELVE.iter().zip(&vectors) {
        let (target, all) = (target(processor, ""), vectors.lines().count());
        let (mut passed, mut known) = (0, BTreeMap::<_, usize>::new());
        for (hex, text) in vectors.lines().map(|line| line.split_once('\t').unwrap()) {
            match (check_both_ways(&target, &unhex(hex), text), known_difference(text)) {
                (Ok(()), _) => passed += 1,
                (Err(_), Some(kind)) => *known.entry(kind).or_default() += 1,
                (Err(fault), None) => faults.push(fault),
            }
        }
        println!("{processor}: {passed} of {all} pass; known differences: {known:?}");
        assert!(1000 * passed >= 995 * all, "under 99.5% pass on {processor}");
    }
    assert_none(&faults);
}
