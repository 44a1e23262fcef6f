//! Operations on integers and bits.

use gfxc_targets::isa::{Modifier, Op, Op::*};

use crate::{Alu, awkward};

const ONES: u64 = 0xffff_ffff;

fn triples() -> impl Iterator<Item = [u64; 3]> {
    let mut random = fastrand::Rng::with_seed(3);
    (0..600).map(move |_| std::array::from_fn(|_| awkward(&mut random)))
}

#[test]
fn dwords_match_the_host() {
    type Host = fn(u32, u32, u32) -> u32;
    let rows: &[(Op, Host)] = &[
        (VAddNcU32, |a, b, _| a.wrapping_add(b)),
        (VSubrevNcU32, |a, b, _| b.wrapping_sub(a)),
        (VSubNcU16, |a, b, _| (a as u16).wrapping_sub(b as u16).into()),
        (VMulLoU32, |a, b, _| a.wrapping_mul(b)),
        (VMulHiU32, |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        (SMulHiI32, |a, b, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
        (VMulI32I24, |a, b, _| ((a as i32) << 8 >> 8).wrapping_mul((b as i32) << 8 >> 8) as u32),
        (VLshlrevB32, |a, b, _| b.wrapping_shl(a)),
        (VLshlrevB16, |a, b, _| (b as u16).wrapping_shl(a).into()),
        (VAshrrevI32, |a, b, _| (b as i32).wrapping_shr(a) as u32),
        (VAshrrevI16, |a, b, _| ((b as i16).wrapping_shr(a) as u16).into()),
        (SLshrB32, |a, b, _| a.wrapping_shr(b)),
        (VBfrevB32, |a, _, _| a.reverse_bits()),
        (VBcntU32B32, |a, b, _| a.count_ones().wrapping_add(b)),
        (VClzI32U32, |a, _, _| if a == 0 { !0 } else { a.leading_zeros() }),
        (VCtzI32B32, |a, _, _| if a == 0 { !0 } else { a.trailing_zeros() }),
        (VMinI32, |a, b, _| (a as i32).min(b as i32) as u32),
        (VMax3U32, |a, b, c| a.max(b).max(c)),
        (SAbsI32, |a, _, _| (a as i32).unsigned_abs()),
        (VSadU32, |a, b, c| a.abs_diff(b).wrapping_add(c)),
        (VMed3I32, |a, b, c| {
            let mut sorted = [a as i32, b as i32, c as i32];
            sorted.sort();
            sorted[1] as u32
        }),
    ];
    for values in triples() {
        let [a, b, c] = values.map(|value| value as u32);
        for (op, host) in rows {
            Alu::new().check(&[(*op, &values, host(a, b, c).into())]);
        }
        Alu::new().check(&[
            (VAlignbitB32, &[a.into(), a.into(), c.into()], a.rotate_right(c).into()),
            (VPermB32, &[0, a.into(), 0x0001_0203], a.swap_bytes().into()),
        ]);
        Alu::new().with(Modifier::Clamp, 1).check(&[
            (VAddNcU32, &values, a.saturating_add(b).into()),
            (VSubNcU32, &values, a.saturating_sub(b).into()),
            (VAddCoU32, &values, a.saturating_add(b).into()),
            (VSubNcI32, &values, ((a as i32).saturating_sub(b as i32) as u32).into()),
            (VAddNcI16, &values, ((a as i16).saturating_add(b as i16) as u16).into()),
        ]);
    }
}

#[test]
fn wide_values_and_flags_match_the_host() {
    let alu = Alu::new();
    for values @ [a, b, c] in triples() {
        alu.check(&[
            (SMulU64, &values, a.wrapping_mul(b)),
            (VLshlrevB64, &values, b.wrapping_shl(a as u32)),
            (SAshrI64, &values, (a as i64).wrapping_shr(b as u32) as u64),
            (SBrevB64, &values, a.reverse_bits()),
            (
                VMadI64I32,
                &values,
                (i64::from(a as i32) * i64::from(b as i32)).wrapping_add(c as i64) as u64,
            ),
        ]);
        assert_eq!(alu.flagged(VMadU64U32, &values), ((a & ONES) * (b & ONES)).overflowing_add(c));
        let (sum, overflow) = (a as i32).overflowing_add(b as i32);
        assert_eq!(alu.flagged(SAddI32, &values), (u64::from(sum as u32), overflow));
        assert_eq!(alu.flagged(VCmpLtI64, &values).1, (a as i64) < b as i64);
        assert_eq!(alu.flagged(VCmpxGeU16, &values).1, a as u16 >= b as u16);
        assert_eq!(alu.flagged(SCmpkLtI32, &values).1, (a as i32) < (b as i16).into());
        assert_eq!(alu.flagged(SCmpkGtU32, &values).1, a as u32 > (b as u16).into());
        for (first, second, wanted) in [
            (SAddU32, SAddcU32, a.overflowing_add(b)),
            (SSubU32, SSubbU32, a.overflowing_sub(b)),
            (VAddCoU32, VAddCoCiU32, a.overflowing_add(b)),
            (VSubCoU32, VSubCoCiU32, a.overflowing_sub(b)),
            (VSubrevCoU32, VSubrevCoCiU32, b.overflowing_sub(a)),
        ] {
            let (low, carry) = alu.flagged(first, &[a, b]);
            let (high, carry) = alu.carry(carry).flagged(second, &[a >> 32, b >> 32]);
            assert_eq!((high << 32 | low, carry), wanted, "{first:?}");
        }
    }
}

#[test]
fn fields_bytes_and_pairs() {
    Alu::new().check(&[
        (VBfeU32, &[0xabcd_1234, 12, 8], 0xd1),
        (VBfeI32, &[0xabcd_1234, 12, 8], 0xffff_ffd1),
        (VBfeI32, &[ONES, 4, 32], 0),
        (VBfeI32, &[0x8000_0000, 28, 8], 0xffff_fff8),
        (SBfeU32, &[0xabcd_1234, 32 << 16 | 4], 0x0abc_d123),
        (SBfeI64, &[0x8000_0000, 32 << 16], 0xffff_ffff_8000_0000),
        (SBfmB64, &[8, 36], 0xff0_0000_0000),
        (SClsI32, &[0xffff_0000], 16),
        (SClsI32, &[ONES], ONES),
        (SClsI32I64, &[1], 63),
        (SAbsdiffI32, &[0x8000_0000, 1], 0x7fff_ffff),
        (SWqmB32, &[0x0120_0080], 0x0ff0_00f0),
        (SQuadmaskB32, &[0x0120_0080], 0b0110_0010),
        (SBitreplicateB64B32, &[0x8000_0005], 0xc000_0000_0000_0033),
        (SPackLhB32B16, &[0x1111_2222, 0x3333_4444], 0x3333_2222),
        (VPermB32, &[0x8011_2233, 0x4455_6677, 0x0b0c_0d05], 0xff00_ff22),
        (VPermB32, &[0, 0x0000_8000, 0x0908_0100], 0x00ff_8000),
        (VAlignbyteB32, &[0x1122_3344, 0x5566_7788, 3], 0x2233_4455),
        (VLerpU8, &[0xff01_0100, 0xff02_0200, 0x0001_0000], 0xff02_0100),
        (VMsadU8, &[0x0a0a_0a0a, 0x0001_0f00, 100], 114),
        (VSatPkU8I16, &[0x0100_ffff], 0xff00),
        (VCvtPkI16I32, &[0xffff_0000, 0x1_0000], 0x7fff_8000),
        (VPkSubI16, &[0x0005_0000, 0x0001_0001], 0x0004_ffff),
        (VPkAshrrevI16, &[0x0004_0011, 0x8000_0010], 0xf800_0008),
        (VPkMovB32, &[0x1_0000_0002, 0x3_0000_0004], 0x3_0000_0002),
        (VDot4I32I8, &[0xff02_0304, 0x05fe_0101, 10], 8),
        (VDot8U32U4, &[0xf000_0021, 0x2000_0034, 1], 41),
        (VDot2I32I16, &[0xffff_0002, 0x0003_0004, 0], 5),
    ]);
    Alu::new().with(Modifier::NegLo, 1).check(&[(VDot4I32Iu8, &[0xff, 0xff, 256], 1)]);
    Alu::new().with(Modifier::Clamp, 1).check(&[(
        VPkAddI16,
        &[0x7fff_8000, 0x0001_ffff],
        0x7fff_8000,
    )]);
}

#[test]
fn a_truth_table_gives_itself_back() {
    for truth in 0..=255 {
        let alu = Alu::new().with(Modifier::Bitop3, truth);
        assert_eq!(alu.run(VBitop3B32, &[0xf0, 0xcc, 0xaa]) & 0xff, truth as u64);
    }
}

#[test]
fn saving_exec_changes_only_its_own_width() {
    let alu = Alu::new().exec(0xff_0000_000c);
    let outcome = |op, source| {
        let results = alu.scalar(op, &[source]);
        (results.value, results.exec, results.scc)
    };
    assert_eq!(outcome(SAndSaveexecB64, 0x1_0000_0006), (0xff_0000_000c, 0x1_0000_0004, true));
    assert_eq!(outcome(SAndSaveexecB32, 3), (0xc, 0xff_0000_0000, false));
    assert_eq!(outcome(SAndNot1SaveexecB32, 6), (0xc, 0xff_0000_0002, true));
    assert_eq!(outcome(SAndNot0WrexecB32, 6), (8, 0xff_0000_0008, true));
    assert_eq!(alu.flagged(SLshlB32, &[0x8000_0000, 1]), (0, false));
}
