//! Damaged input never panics, and large input neither overflows the stack nor passes a limit unnoticed.

use crate::{SAMPLE, prepared, shape, try_prepare};
use gfxc_ir::limits;

fn repeat(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| line(index, index + 1) + "\n").collect()
}

/// Gives whether the text was accepted.
fn survives(text: &[u8]) -> bool {
    match gfxc_ir::parse(text).and_then(|mut module| {
        gfxc_ir::prepare(
            &mut module,
            gfxc_ir::AtomicSupport::INTEGERS,
            gfxc_ir::Inlining::Selective,
        )
        .map(|()| module)
    }) {
        Ok(module) => {
            module.functions.iter().filter(|function| function.is_defined()).for_each(shape::check);
            !module.to_string().is_empty()
        }
        Err(error) => {
            assert!(error.offset as usize <= text.len());
            assert!(error.line_and_column(text).0 >= 1 && !error.line_text(text).contains(&b'\n'));
            false
        }
    }
}

#[test]
fn every_truncation_survives() {
    let accepted =
        (0..SAMPLE.len()).filter(|&length| survives(&SAMPLE.as_bytes()[..length])).count();
    assert!(accepted < SAMPLE.len() / 4);
}

/// `GFXC_SEEDS` asks for more.
#[test]
fn mangled_text_survives() {
    let words: Vec<&[u8]> =
        SAMPLE.as_bytes().split_inclusive(|byte| b" ,()\n".contains(byte)).collect();
    let lines: Vec<&[u8]> = SAMPLE.as_bytes().split_inclusive(|&byte| byte == b'\n').collect();
    let bytes: Vec<&[u8]> = SAMPLE.as_bytes().chunks(1).collect();
    let mut accepted = 0;
    for seed in 0..std::env::var("GFXC_SEEDS").map_or(4000, |count| count.parse().unwrap()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pieces = rng.choice([&words, &words, &lines, &bytes]).unwrap().clone();
        for _ in 0..rng.u32(1..3) {
            let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
            let alike = pieces
                .iter()
                .cycle()
                .skip(other)
                .find(|piece| piece[0] == pieces[at][0])
                .copied()
                .unwrap();
            match rng.u32(..6) {
                0 => _ = pieces.remove(at),
                1 => pieces.insert(at, pieces[other]),
                2 => {
                    pieces[at] = rng
                        .choice([&b"\0"[..], b"\xff", b"0", b"-1", b"18446744073709551615"])
                        .unwrap()
                }
                _ => pieces[at] = alike,
            }
        }
        accepted += usize::from(survives(&pieces.concat()));
    }
    assert!(accepted > 200);
}

#[test]
fn deep_nesting_is_refused() {
    const DEEP: usize = 5000;
    for text in [
        format!("@g = global {}", "[1 x ".repeat(DEEP)),
        format!("@g = global i8 {}", "add (i8 ".repeat(DEEP)),
        format!("!0 = {}", "!{".repeat(DEEP)),
        repeat(DEEP, |this, next| format!("%t{this} = type {{ %t{next} }}")),
        format!(
            "%t0 = type {{}}\n{}",
            repeat(DEEP, |this, next| format!("%t{next} = type {{ %t{this} }}"))
        ),
    ] {
        assert!(
            try_prepare(&text).unwrap_err().ends_with("nested deeper than the limit of 64 levels")
        );
    }
}

#[test]
fn loops_nest_up_to_the_limit() {
    let nest = |depth: usize| {
        let enter = repeat(depth, |this, next| format!("h{this}: br label %h{next}"));
        let leave = repeat(depth, |this, next| {
            format!("l{next}: br i1 %c, label %h{this}, label %l{this}")
        });
        format!(
            "define void @f(i1 %c) {{ br label %h0\n{enter} h{depth}: br label %l{depth}\n{leave} l0: ret void }}"
        )
    };
    let limit = limits::LOOP_DEPTH as usize;
    assert_eq!(prepared(&nest(limit)).functions[0].shape.loops.len(), limit);
    assert!(
        try_prepare(&nest(limit + 1))
            .unwrap_err()
            .ends_with("nested deeper than the limit of 256 levels")
    );
}

#[test]
fn inlining_takes_long_chains_and_refuses_explosions() {
    let chain = |length: usize, calls: usize, attribute: &str| {
        let function = |this, next| {
            format!(
                "define internal void @f{this}() {attribute} {{ {} ret void }}",
                format!("call void @f{next}() ").repeat(calls)
            )
        };
        let ends = format!(
            "declare void @f{length}() define void @start() {{ call void @f0() ret void }}\n"
        );
        ends + &repeat(length, function)
    };
    assert_eq!(prepared(&chain(5000, 1, "")).functions[1].blocks.concat().len(), 2);
    let expected = "1:45: inlining `@f0` passes the limit of 16000000 instructions and operands";
    assert_eq!(try_prepare(&chain(100, 2, "alwaysinline")).unwrap_err(), expected);
    assert!(prepared(&chain(30, 2, "")).functions.len() > 2);
}

#[test]
fn many_branches_in_a_row_or_in_a_nest() {
    const COUNT: usize = 10_000;
    let in_a_row = repeat(COUNT, |this, next| {
        format!(
            "b{this}: %v{this} = alloca i32  store i32 0, ptr %v{this}  br i1 %c, label %t{this}, label %e{this}
             t{this}: store i32 1, ptr %v{this}  br label %e{this}
             e{this}: %x{this} = load i32, ptr %v{this}  store i32 %x{this}, ptr %p  br label %b{next}"
        )
    });
    // The first branch skips the rest, which puts `j0` in the frontier of every store.
    let skipped =
        in_a_row.replacen("br i1 %c, label %t0, label %e0", "br i1 %c, label %t0, label %j0", 1);
    let in_a_nest = repeat(COUNT, |this, next| {
        format!(
            "b{this}: %v{this} = alloca i32  store i32 0, ptr %v{this}  br i1 %c, label %b{next}, label %j{this}
             j{next}: store i32 1, ptr %v{this}  br label %j{this}x
             j{this}x: %x{this} = load i32, ptr %v{this}  store i32 %x{this}, ptr %p  br label %j{this}"
        )
    });
    let to_one_exit =
        repeat(COUNT, |this, next| format!("b{this}: br i1 %c, label %b{next}, label %j0"));
    for (blocks, last) in [(skipped, 0), (in_a_nest, COUNT), (to_one_exit, 0)] {
        let end = format!("b{COUNT}: store i32 0, ptr %p  br label %j{last}\n");
        let module = prepared(&format!(
            "define void @f(i1 %c, ptr %p) {{ br label %b0\n{blocks}{end}j0: ret void }}"
        ));
        assert!(module.functions[0].blocks.len() > 2 * COUNT);
    }
}
