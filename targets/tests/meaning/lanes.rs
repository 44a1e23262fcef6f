//! Operations across lanes, and DPP.

use gfxc_targets::isa::{Modifier, Op::*};
use gfxc_targets::meaning::dpp_source;

use crate::{Alu, target};

/// 100 for the first source, 200 for the second and so on, plus the lane.
fn marked(source: usize, lane: usize) -> u64 {
    (100 * (source + 1) + lane) as u64
}

#[test]
fn single_lanes() {
    assert_eq!(Alu::new().exec(0b11000).wave(VReadfirstlaneB32, marked).low[0], 103);
    assert_eq!(Alu::new().exec(0).wave(VReadfirstlaneB32, marked).low[0], 100);
    let read = Alu::new().wave(VReadlaneB32, |source, lane| [marked(0, lane), 64 + 40][source]);
    assert_eq!(read.low[0], 140);
    let written = Alu::new().wave(VWritelaneB32, |source, lane| [marked(0, lane), 7, 2][source]);
    assert_eq!(written.low[..4], [100, 101, 7, 103]);
}

#[test]
fn counting_lower_lanes_numbers_them() {
    let low = Alu::new().wave(VMbcntLoU32B32, |source, _| [u64::MAX, 0][source]).low;
    let all = Alu::new().wave(VMbcntHiU32B32, |source, lane| [u64::MAX, low[lane].into()][source]);
    assert!(all.low.into_iter().eq(0..64));
}

#[test]
fn permutations() {
    let reversed =
        |source, lane| [marked(0, lane), marked(1, lane), 0x89ab_cdef, 0x0123_4567][source];
    let pick = |low: [u32; 64]| [low[0], low[1], low[17], low[47]];
    assert_eq!(pick(Alu::new().wave(VPermlane16B32, reversed).low), [215, 214, 230, 232]);
    let alu = Alu::new().exec(!(1 << 31));
    assert_eq!(pick(alu.wave(VPermlanex16B32, reversed).low), [100, 230, 214, 248]);
    assert_eq!(alu.with(Modifier::OpSel, 1).wave(VPermlanex16B32, reversed).low[0], 231);
    assert_eq!(alu.with(Modifier::OpSel, 2).wave(VPermlanex16B32, reversed).low[0], 0);
    assert_eq!(pick(alu.wave(VPermlane64B32, marked).low), [132, 133, 149, 115]);
    let swapped = Alu::new().wave(VPermlane16SwapB32, marked);
    assert_eq!(
        (pick(swapped.low), pick(swapped.high)),
        ([100, 101, 201, 147], [116, 117, 217, 163])
    );
}

#[test]
fn permutes_through_lds_reach_what_the_family_allows() {
    let next = |source, lane| [4 * (lane as u64 + 1), marked(0, lane)][source];
    let pick = |low: [u32; 64]| [low[0], low[4], low[31], low[63]];
    assert_eq!(pick(Alu::new().exec(!(1 << 5)).wave(DsBpermuteB32, next).low), [101, 0, 132, 100]);
    assert_eq!(pick(Alu::on("gfx1100").wave(DsBpermuteB32, next).low), [101, 105, 100, 132]);
    assert_eq!(pick(Alu::new().exec(!(1 << 3)).wave(DsPermuteB32, next).low), [163, 0, 130, 162]);
}

#[test]
fn swizzles() {
    // Exchange neighbours, broadcast lane 3, reverse each four, rotate, and reverse five bits.
    for (pattern, wanted) in [
        (0x041f, [101, 100, 135]),
        (0x0060, [103, 103, 135]),
        (0x801b, [103, 102, 133]),
        (0xc020, [101, 102, 135]),
        (0xe000, [100, 116, 140]),
    ] {
        let low = Alu::new().with(Modifier::Swizzle, pattern).wave(DsSwizzleB32, marked).low;
        assert_eq!([low[0], low[1], low[34]], wanted, "{pattern:#x}");
    }
}

#[test]
fn dpp_controls() {
    let wave64 = target("gfx900");
    for (control, wanted) in [
        (0x01b, [3, 12, 19, 60]),
        (0x101, [1, -1, 17, -1]),
        (0x112, [-1, 13, -1, 61]),
        (0x121, [15, 14, 31, 62]),
        (0x130, [1, 16, 17, -1]),
        (0x13c, [63, 14, 15, 62]),
        (0x140, [15, 0, 31, 48]),
        (0x142, [-1, -1, 15, 47]),
        (0x143, [-1, -1, -1, 31]),
        (0x153, [3, 3, 19, 51]),
        (0x161, [1, 14, 17, 62]),
    ] {
        let got =
            [0, 15, 16, 63].map(|lane| dpp_source(&wave64, control, lane).map_or(-1, i64::from));
        assert_eq!(got, wanted, "{control:#x}");
    }
}
