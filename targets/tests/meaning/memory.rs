//! Atomics, and the shapes of loads and stores.

use gfxc_targets::isa::Op::*;
use gfxc_targets::meaning::{Meaning, meaning, transfer};

use crate::Alu;

#[test]
fn atomics() {
    for (op, old, sent, wanted) in [
        (GlobalAtomicAddRtnU32, 0xffff_ffff, [2, 0], 1),
        (FlatAtomicMinI64, 1, [u64::MAX, 0], u64::MAX),
        (FlatAtomicMinU64, 1, [u64::MAX, 0], 1),
        (BufferAtomicIncU32, 4, [5, 0], 5),
        (BufferAtomicIncU32, 5, [5, 0], 0),
        (DsDecU32, 0, [5, 0], 5),
        (DsDecU32, 5, [5, 0], 4),
        (DsRsubU32, 1, [5, 0], 4),
        (DsSubClampU32, 1, [5, 0], 0),
        (DsCondSubU32, 1, [5, 0], 1),
        (GlobalAtomicCmpswapB32, 7, [9, 7], 9),
        (GlobalAtomicCmpswapB32, 9, [8, 7], 9),
        (DsCmpstoreRtnB32, 7, [9, 7], 9),
        (DsCmpstRtnB32, 7, [7, 9], 9),
        (DsMaxF32, 0x7fc0_0000, [0xbf80_0000, 0], 0xbf80_0000),
        (GlobalAtomicPkAddF16, 0x3c00_4000, [0x3c00_4000, 0], 0x4000_4400),
    ] {
        let Some(Meaning::Atomic(run)) = meaning(op) else { panic!("{op:?}") };
        assert_eq!(run(&Alu::new().0, old, sent), wanted, "{op:?}");
    }
    let Some(Meaning::Atomic(add)) = meaning(GlobalAtomicAddF32) else { panic!() };
    assert_eq!(["gfx90a", "gfx1100"].map(|name| add(&Alu::on(name).0, 1, [1, 0])), [0, 2]);
}

#[test]
fn narrow_loads_and_stores() {
    for (op, wanted) in [
        (GlobalLoadU8, 0x81),
        (SLoadI16, 0xffff_8281),
        (FlatLoadB32, 0x8483_8281),
        (ScratchLoadD16I8, 0x1111_ff81),
        (BufferLoadD16HiU8, 0x0081_2222),
        (DsLoadU16D16Hi, 0x8281_2222),
    ] {
        assert_eq!(transfer(op).unwrap().load(0x8483_8281, 0x1111_2222), wanted, "{op:?}");
    }
    assert_eq!(transfer(DsStoreB8D16Hi).unwrap().store(0x1122_3344) as u8, 0x22);
    let shape = |op| transfer(op).map(|transfer| (transfer.bytes, transfer.stride));
    assert_eq!(shape(DsLoad2addrStride64B64), Some((8, 512)));
    assert_eq!(shape(GlobalAtomicCmpswapRtnB64), Some((8, 0)));
    assert_eq!(shape(VAddF32), None);
}

#[test]
fn branches() {
    let taken = |op, alu: Alu| matches!(meaning(op), Some(Meaning::Branch(test)) if test(&alu.0));
    let (set, clear) = (Alu::new().carry(true), Alu::new().exec(0));
    for (when_set, when_clear) in [
        (SCbranchScc1, SCbranchScc0),
        (SCbranchVccnz, SCbranchVccz),
        (SCbranchExecnz, SCbranchExecz),
    ] {
        assert!(taken(when_set, set) && taken(when_clear, clear));
        assert!(!taken(when_set, clear) && !taken(when_clear, set));
    }
}
