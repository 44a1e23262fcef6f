//! Integers of over 64 bits, and vectors whose lanes straddle dwords.

use gfxc::sim::Launch;

use crate::bench::{TARGETS, run};

fn ones(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

fn rows(bits: u32) -> Vec<[u128; 2]> {
    let mut random = fastrand::Rng::with_seed(bits.into());
    let special =
        [0, 1, 63, 64, 65, u128::MAX, 1 << 64, (1 << 64) - 1, 1 << (bits - 1), ones(bits - 1)];
    let mut value = || match random.u8(..4) {
        0 => special[random.usize(..special.len())],
        1 => random.u32(..bits).into(),
        2 => random.u128(..),
        _ => (random.u128(..) & ones(bits)) >> random.u32(..bits),
    };
    (0..64).map(|_| [value(), value()].map(|value| value & ones(bits))).collect()
}

/// Runs IR that makes the `i128` `%r` from `%a` and `%b`, of type `T`. The bits above those are junk.
fn check(body: &str, bits: u32, reference: impl Fn(u128, u128) -> Option<u128>) {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %io) {{
           %row = call i32 @llvm.amdgcn.workitem.id.x()
           %at = getelementptr [2 x i128], ptr addrspace(1) %io, i32 %row
           %b.at = getelementptr i128, ptr addrspace(1) %at, i32 1
           %a = load T, ptr addrspace(1) %at
           %b = load T, ptr addrspace(1) %b.at
           {body}
           store i128 %r, ptr addrspace(1) %at
           ret void }}"
    );
    let ir = ir.replace('T', &format!("i{bits}")).replace("zext i128", "bitcast i128");
    let (rows, junk) = (rows(bits), (u128::MAX / 7) & !ones(bits));
    let input = rows.iter().flatten().flat_map(|value| (value | junk).to_le_bytes()).collect();
    let target = TARGETS[ir.bytes().map(usize::from).sum::<usize>() % TARGETS.len()];
    let output = &run(&ir, target, &Launch::new([1; 3], [rows.len() as u32, 1, 1]), &[input])[0];
    for (&[a, b], &found) in rows.iter().zip(output.as_chunks().0.iter().step_by(2)) {
        let found = u128::from_le_bytes(found);
        let wanted = reference(a, b).unwrap_or(found);
        assert!(
            found == wanted,
            "{target:?}: i{bits} {body}\n{a:#x}, {b:#x}: {found:#x}, not {wanted:#x}"
        );
    }
}

/// Given both operands as unsigned and as signed, and the width. `None` where it is undefined.
type Reference = fn(u128, u128, i128, i128, u32) -> Option<u128>;

fn fits(value: Option<i128>, bits: u32) -> bool {
    value.is_some_and(|value| signed(value as u128, bits) == value)
}

#[test]
fn operations() {
    let operations: [(&str, Reference); 23] = [
        ("add T %a, %b", |a, b, _, _, _| Some(a.wrapping_add(b))),
        ("sub T %a, %b", |a, b, _, _, _| Some(a.wrapping_sub(b))),
        ("mul T %a, %b", |a, b, _, _, _| Some(a.wrapping_mul(b))),
        ("xor T %a, %b", |a, b, _, _, _| Some(a ^ b)),
        ("shl T %a, %b", |a, b, _, _, n| (b < n.into()).then(|| a << b)),
        ("lshr T %a, %b", |a, b, _, _, n| (b < n.into()).then(|| a >> b)),
        ("ashr T %a, %b", |_, b, a, _, n| (b < n.into()).then(|| (a >> b) as u128)),
        ("ashr T %a, 64", |_, _, a, _, _| Some((a >> 64) as u128)),
        ("udiv T %a, %b", |a, b, _, _, _| a.checked_div(b)),
        ("urem T %a, %b", |a, b, _, _, _| a.checked_rem(b)),
        ("srem T %a, %b", |_, _, a, b, _| Some(a.checked_rem(b)? as u128)),
        ("call T @llvm.smin(T %a, T %b)", |_, _, a, b, _| Some(a.min(b) as u128)),
        ("call T @llvm.umax(T %a, T %b)", |a, b, _, _, _| Some(a.max(b))),
        ("call T @llvm.scmp(T %a, T %b)", |_, _, a, b, _| Some(a.cmp(&b) as i128 as u128)),
        ("call T @llvm.ctpop(T %a)", |a, _, _, _, _| Some(a.count_ones().into())),
        ("call T @llvm.ctlz(T %a, i1 false)", |a, _, _, _, n| {
            Some((a.leading_zeros() + n - 128).into())
        }),
        ("call T @llvm.cttz(T %a, i1 false)", |a, _, _, _, n| {
            Some(a.trailing_zeros().min(n).into())
        }),
        ("call T @llvm.bitreverse(T %a)", |a, _, _, _, n| Some(a.reverse_bits() >> (128 - n))),
        ("call T @llvm.fshl(T %a, T %a, T %b)", |a, b, _, _, n| {
            let amount = (b % u128::from(n)) as u32;
            Some(a << amount | a.unbounded_shr(n - amount))
        }),
        ("call T @llvm.uadd.sat(T %a, T %b)", |a, b, _, _, n| {
            Some(a.saturating_add(b).min(ones(n)))
        }),
        ("call T @llvm.ssub.sat(T %a, T %b)", |_, _, a, b, n| {
            let highest = ones(n - 1) as i128;
            Some(a.saturating_sub(b).clamp(!highest, highest) as u128)
        }),
        ("call T @llvm.sshl.sat(T %a, T %b)", |_, b, a, _, n| {
            let bound = if a < 0 { !ones(n - 1) } else { ones(n - 1) };
            (b < n.into()).then(|| {
                if signed((a << b) as u128, n) >> b == a { (a << b) as u128 } else { bound }
            })
        }),
        ("call T @llvm.clmul(T %a, T %b)", |a, b, _, _, _| {
            Some((0..128).filter(|bit| b >> bit & 1 != 0).fold(0, |sum, bit| sum ^ a << bit))
        }),
    ];
    for (index, (text, reference)) in operations.into_iter().enumerate() {
        for bits in [128, [65, 96, 100][index % 3]] {
            check(&format!("%x = {text}\n%r = zext T %x to i128"), bits, |a, b| {
                Some(reference(a, b, signed(a, bits), signed(b, bits), bits)? & ones(bits))
            });
        }
    }
}

#[test]
fn comparisons_and_overflow() {
    let flag = |name| {
        format!(
            "%x = call {{T, i1}} @llvm.{name}.with.overflow(T %a, T %b)\n%c = extractvalue {{T, i1}} %x, 1"
        )
    };
    let tests: [(&str, Reference); 6] = [
        ("%c = icmp ne T %a, %b", |a, b, _, _, _| Some((a != b).into())),
        ("%c = icmp ule T %a, %b", |a, b, _, _, _| Some((a <= b).into())),
        ("%c = icmp sgt T %a, %b", |_, _, a, b, _| Some((a > b).into())),
        (&flag("sadd"), |_, _, a, b, n| Some((!fits(a.checked_add(b), n)).into())),
        (&flag("smul"), |_, _, a, b, n| Some((!fits(a.checked_mul(b), n)).into())),
        (&flag("umul"), |a, b, _, _, n| {
            Some(a.checked_mul(b).is_none_or(|it| it > ones(n)).into())
        }),
    ];
    for (bits, (text, reference)) in
        [128, 72].into_iter().flat_map(|bits| tests.map(|test| (bits, test)))
    {
        check(&format!("{text}\n%r = zext i1 %c to i128"), bits, |a, b| {
            reference(a, b, signed(a, bits), signed(b, bits), bits)
        });
    }
}

#[test]
fn conversions_with_floats() {
    let single = "%bits = bitcast float %f to i32\n%r = zext i32 %bits to i128";
    check(&format!("%f = uitofp T %a to float\n{single}"), 128, |a, _| {
        Some((a as f32).to_bits().into())
    });
    check(&format!("%f = sitofp T %a to float\n{single}"), 100, |a, _| {
        Some((signed(a, 100) as f32).to_bits().into())
    });
    check("%f = sitofp T %a to double\n%r = fptosi double %f to i128", 127, |a, _| {
        Some(signed(a, 127) as f64 as i128 as u128)
    });
    check("%f = uitofp T %a to float\n%r = call i128 @llvm.fptosi.sat(float %f)", 128, |a, _| {
        Some(a as f32 as i128 as u128)
    });
}

#[test]
fn lanes_of_any_width_are_packed() {
    for (lanes, width) in [(5, 24), (18, 7), (3, 40), (2, 63)] {
        let (vector, bits) = (format!("<{lanes} x i{width}>"), lanes * width);
        let body = format!(
            "%x = bitcast T %a to {vector}
             %y = bitcast T %b to {vector}
             %sum = add {vector} %x, %y
             %turned = call {vector} @llvm.vector.reverse({vector} %sum)
             %whole = bitcast {vector} %turned to T
             %r = zext T %whole to i128"
        );
        check(&body, bits, |a, b| {
            let sum =
                |lane: u32| (a >> (lane * width)).wrapping_add(b >> (lane * width)) & ones(width);
            Some((0..lanes).fold(0, |whole, lane| whole << width | sum(lane)))
        });
    }
}
