//! Functions of awkward sizes and shapes.

use gfxc_mc::Code;
use gfxc_sync::{FunctionKind, find_hazards, missing_waits, synchronize};

use crate::listing::{input, target};

const DEPTH: usize = 2000;

/// Synchronises `text`, which must then lack nothing, and counts the instructions added.
fn added(name: &str, text: &str) -> usize {
    let target = target(name);
    let length = |code: &Code| code.blocks.iter().map(|block| block.insts.len()).sum::<usize>();
    let mut code = input(&target, text);
    let before = length(&code);
    synchronize(&target, &mut code, FunctionKind::Kernel);
    assert_eq!(missing_waits(&target, &code, FunctionKind::Kernel), []);
    assert!(find_hazards(&target, &code, FunctionKind::Kernel).is_empty());
    length(&code) - before
}

#[test]
fn thousands_of_loops_in_sequence() {
    let one =
        |block| format!("{block}:; v_mov_b32 v2, v1; ds_load_b32 v1, v0; s_cbranch_scc1 {block};");
    assert_eq!(added("gfx1201", &(1..=DEPTH).map(one).collect::<String>()), DEPTH);
}

#[test]
fn thousands_of_nested_loops() {
    let heads: String = (1..=DEPTH).map(|block| format!("{block}:; v_mov_b32 v2, v1;")).collect();
    let tail = |level| {
        format!("{}:; ds_load_b32 v1, v0; s_cbranch_scc1 {};", DEPTH + level, DEPTH + 1 - level)
    };
    // Each head waits, and each tail but the first.
    assert_eq!(
        added("gfx1201", &(heads + &(1..=DEPTH).map(tail).collect::<String>())),
        2 * DEPTH - 1
    );
}

#[test]
fn thousands_of_blocks_laid_out_backwards() {
    let links: String =
        (2..DEPTH).map(|block| format!("{block}:; s_branch {};", block - 1)).collect();
    let text = format!(
        "ds_load_b32 v1, v0; s_branch {}; 1:; v_mov_b32 v2, v1; s_endpgm; {links}",
        DEPTH - 1
    );
    assert_eq!(added("gfx1100", &text), 1);
}

#[test]
fn empty_and_broken_functions_are_left_alone() {
    for kind in [FunctionKind::Kernel, FunctionKind::Callable] {
        let mut code = Code::default();
        synchronize(&target("gfx1250"), &mut code, kind);
        assert_eq!(code, Code::default());
    }
    assert_eq!(added("gfx900", "1:; 2:; s_branch 9; 3:"), 0);
}
