//! The `amdgcn` intrinsics that compute within a lane, against values worked out here.

use gfxc::sim::Launch;

use crate::bench::{dwords, rows, run};

type Reference = fn([u32; 3]) -> u32;

/// `body` makes the `i32` `%r` from `%a`, `%b` and `%c`, which are also the floats `%x`, `%y` and `%z`.
fn check(processor: &str, body: &str, rows: &[[u32; 3]], reference: Reference) {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
           %row = call i32 @llvm.amdgcn.workgroup.id.x()
           %from = getelementptr [3 x i32], ptr addrspace(1) %in, i32 %row
           %all = load [3 x i32], ptr addrspace(1) %from
           %a = extractvalue [3 x i32] %all, 0  %x = bitcast i32 %a to float
           %b = extractvalue [3 x i32] %all, 1  %y = bitcast i32 %b to float
           %c = extractvalue [3 x i32] %all, 2  %z = bitcast i32 %c to float
           {}
           %to = getelementptr i32, ptr addrspace(1) %out, i32 %row
           store i32 %r, ptr addrspace(1) %to
           ret void }}",
        body.replace('@', "@llvm.amdgcn.")
    );
    let input = rows.iter().flatten().flat_map(|value| value.to_le_bytes()).collect();
    let launch = Launch::new([rows.len() as u32, 1, 1], [1; 3]);
    let found = dwords(&run(&ir, (processor, ""), &launch, &[input, vec![0; 4 * rows.len()]])[1]);
    for (&row, found) in rows.iter().zip(found) {
        assert_eq!(found, reference(row), "{processor}: {body}\n{row:#x?}");
    }
}

fn join<const N: usize>(parts: [u32; N]) -> u32 {
    (0..).zip(parts).map(|(at, part)| (part & u32::MAX >> (32 - 32 / N)) << (at * 32 / N)).sum()
}

fn byte_distance(a: u32, b: u32, counts: fn(u8) -> bool) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.filter(|pair| counts(pair.1)).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

fn signed_24(value: u32) -> i64 {
    i64::from((value << 8) as i32 >> 8)
}

/// A bit for each group of four that is not zero.
fn quads(value: u32) -> u32 {
    (0..8).map(|quad| u32::from(value >> (4 * quad) & 15 != 0) << quad).sum()
}

#[test]
fn integers() {
    let rows: Vec<_> =
        rows(24, 32, &[0, 1, 0xff00, u64::MAX]).iter().map(|row| row.map(|it| it as u32)).collect();
    let (one, two, three) = ("(i32 %a)", "(i32 %a, i32 %b)", "(i32 %a, i32 %b, i32 %c)");
    let plain = "(i32 %a, i32 %b, i32 %c, i1 false)";
    let cases: [(&str, &str, &str, Reference); 26] = [
        ("gfx900", "alignbyte", three, |[a, b, c]| {
            ((u64::from(a) << 32 | u64::from(b)) >> (c % 4 * 8)) as u32
        }),
        ("gfx1030", "lerp", three, |all| {
            let [a, b, c] = all.map(|word| word.to_le_bytes().map(u32::from));
            join([0, 1, 2, 3].map(|at| (a[at] + b[at] + c[at] % 2) / 2))
        }),
        ("gfx942", "sad.u8", three, |[a, b, c]| c.wrapping_add(byte_distance(a, b, |_| true))),
        ("gfx1100", "sad.hi.u8", three, |[a, b, c]| {
            c.wrapping_add(byte_distance(a, b, |_| true) << 16)
        }),
        ("gfx1201", "msad.u8", three, |[a, b, c]| {
            c.wrapping_add(byte_distance(a, b, |byte| byte != 0))
        }),
        ("gfx906", "sad.u16", three, |[a, b, c]| {
            c.wrapping_add((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16))
        }),
        ("gfx1010", "ubfe", three, |[a, b, c]| a >> (b % 32) & ((1 << (c % 32)) - 1)),
        ("gfx90a", "sbfe", "(i32 %a, i32 3, i32 9)", |[a, ..]| ((a << 20) as i32 >> 23) as u32),
        ("gfx908", "sffbh", one, |[a, ..]| match a.leading_zeros().max(a.leading_ones()) {
            32 => u32::MAX,
            count => count,
        }),
        ("gfx900", "mul.u24", two, |[a, b, _]| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff)),
        ("gfx1151", "mul.i24", two, |[a, b, _]| (signed_24(a) * signed_24(b)) as u32),
        ("gfx950", "mulhi.u24", two, |[a, b, _]| {
            ((u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)) >> 32) as u32
        }),
        ("gfx1250", "mulhi.i24", two, |[a, b, _]| ((signed_24(a) * signed_24(b)) >> 32) as u32),
        ("gfx950", "bitop3", "(i32 %a, i32 %b, i32 %c, i32 202)", |[a, b, c]| a & b | !a & c),
        ("gfx900", "cvt.pk.u16", two, |[a, b, _]| join([a, b].map(|it| it.min(0xffff)))),
        ("gfx1100", "cvt.pk.i16", two, |[a, b, _]| {
            join([a, b].map(|it| (it as i32).clamp(-0x8000, 0x7fff) as u32))
        }),
        ("gfx1250", "add.max.u32", plain, |[a, b, c]| a.saturating_add(b).max(c)),
        ("gfx1250", "add.min.u32", plain, |[a, b, c]| a.saturating_add(b).min(c)),
        ("gfx1250", "add.max.i32", plain, |[a, b, c]| {
            (a as i32).saturating_add(b as i32).max(c as i32) as u32
        }),
        ("gfx1250", "add.min.i32", plain, |[a, b, c]| {
            (a as i32).saturating_add(b as i32).min(c as i32) as u32
        }),
        ("gfx1250", "pk.add.max.u16", plain, |all| {
            in_halves(all, |[a, b, c]| a.saturating_add(b).max(c))
        }),
        ("gfx1250", "pk.add.min.u16", plain, |all| {
            in_halves(all, |[a, b, c]| a.saturating_add(b).min(c))
        }),
        ("gfx1250", "pk.add.max.i16", plain, |all| {
            in_halves(all, |[a, b, c]| (a as i16).saturating_add(b as i16).max(c as i16) as u16)
        }),
        ("gfx1250", "pk.add.min.i16", plain, |all| {
            in_halves(all, |[a, b, c]| (a as i16).saturating_add(b as i16).min(c as i16) as u16)
        }),
        ("gfx1030", "s.quadmask.i32", one, |[a, ..]| quads(a)),
        ("gfx900", "s.wqm.i32", one, |[a, ..]| {
            (0..8).map(|quad| ((quads(a) >> quad & 1) * 15) << (4 * quad)).sum()
        }),
    ];
    for (processor, name, arguments, reference) in cases {
        check(processor, &format!("%r = call i32 @{name}{arguments}"), &rows, reference);
    }
    let shifted =
        |kind| format!("%n = call i16 @ashr.pk.{kind}.i32{three}\n%r = zext i16 %n to i32");
    check("gfx950", &shifted("u8"), &rows, |[a, b, c]| {
        join([a, b, 0, 0].map(|it| (it as i32 >> (c % 32)).clamp(0, 255) as u32))
    });
    check("gfx1250", &shifted("i8"), &rows, |[a, b, c]| {
        join([a, b, 0, 0].map(|it| (it as i32 >> (c % 32)).clamp(-128, 127) as u32))
    });
    let wide = |call| {
        format!(
            "%low = zext i32 %a to i64  %both = shl i64 %low, 32
             %w = call i64 @{call}  %high = lshr i64 %w, 32  %mixed = or i64 %w, %high  %r = trunc i64 %mixed to i32"
        )
    };
    check("gfx942", &wide("s.quadmask.i64(i64 %both)"), &rows, |[a, ..]| quads(a) << 8);
    check("gfx1201", &wide("s.wqm.i64(i64 %both)"), &rows, |[a, ..]| {
        (0..8).map(|quad| ((quads(a) >> quad & 1) * 15) << (4 * quad)).sum()
    });
    check("gfx1100", &wide("s.bitreplicate(i32 %a)"), &rows, |[a, ..]| {
        (0..16).map(|bit| (((a | a >> 16) >> bit & 1) * 3) << (2 * bit)).sum()
    });
}

fn in_halves(all: [u32; 3], each: fn([u16; 3]) -> u16) -> u32 {
    join([0, 16].map(|shift| each(all.map(|word| (word >> shift) as u16)).into()))
}

#[test]
fn floats() {
    // Sixteenths, which every operation here handles exactly. The three differ in size.
    let number = |step: u32| ((step * 37 % 61) as f32 - 30.0) / 16.0;
    let triples =
        (0..20).map(|step| [number(step), 3.0 * number(step + 7), number(step + 23) / 2.0]);
    let distinct = |[x, y, z]: &[f32; 3]| {
        x.abs() != y.abs() && y.abs() != z.abs() && x.abs() != z.abs() && x * y * z != 0.0
    };
    let rows: Vec<_> = triples.filter(distinct).map(|row| row.map(f32::to_bits)).collect();
    /// The face's number, twice the major coordinate, and the two coordinates on the face.
    fn cube(all: [u32; 3]) -> [u32; 4] {
        let [x, y, z] = all.map(f32::from_bits);
        let (axis, major, s, t) = match () {
            () if z.abs() > x.abs() && z.abs() > y.abs() => (4.0, z, x * z.signum(), -y),
            () if y.abs() > x.abs() => (2.0, y, x, z * y.signum()),
            () => (0.0, x, -z * x.signum(), -y),
        };
        [axis + f32::from(major < 0.0), 2.0 * major, s, t].map(f32::to_bits)
    }
    fn multiply_add(all: [u32; 3]) -> u32 {
        let [x, y, z] = all.map(f32::from_bits);
        (x * y + z).to_bits()
    }
    let (two, three) = ("(float %x, float %y)", "(float %x, float %y, float %z)");
    let cases: [(&str, &str, &str, Reference); 10] = [
        ("gfx900", "cubeid", three, |all| cube(all)[0]),
        ("gfx1030", "cubema", three, |all| cube(all)[1]),
        ("gfx1100", "cubesc", three, |all| cube(all)[2]),
        ("gfx1201", "cubetc", three, |all| cube(all)[3]),
        ("gfx1030", "fma.legacy", three, multiply_add),
        ("gfx906", "fmad.ftz", three, multiply_add),
        ("gfx942", "fmul.legacy", two, |[x, y, _]| multiply_add([x, y, 0])),
        ("gfx1100", "fmul.legacy", "(float 0.0, float +inf)", |_| 0),
        ("gfx908", "cvt.off.f32.i4", "(i32 13)", |_| (-3.0f32 / 16.0).to_bits()),
        ("gfx1250", "tanh", "(float 0.0)", |_| 0),
    ];
    for (processor, name, arguments, reference) in cases {
        check(
            processor,
            &format!("%f = call float @{name}{arguments}\n%r = bitcast float %f to i32"),
            &rows,
            reference,
        );
    }
    let packed: [(&str, &str, Reference); 4] = [
        ("cvt.pkrtz", "(float 0x1.007fp0, float -65520.0)", |_| 0xfbff_3c01),
        ("cvt.pknorm.u16", "(float 0.25, float 7.0)", |_| 0xffff_4000),
        ("cvt.pknorm.i16", "(float -3.0, float 0.25)", |_| 0x2000_8001),
        ("cvt.pk.u8.f32", "(float 77.0, i32 2, i32 %a)", |[a, ..]| a & 0xff00_ffff | 77 << 16),
    ];
    for (name, arguments, reference) in packed {
        check("gfx90a", &format!("%r = call i32 @{name}{arguments}"), &rows, reference);
    }
}

/// The steps of a division, as a device library writes them.
#[test]
fn division_by_parts() {
    let body = "%down = call {float, i1} @div.scale(float %x, float %y, i1 false)
                %up = call {float, i1} @div.scale(float %x, float %y, i1 true)
                %divisor = extractvalue {float, i1} %down, 0
                %dividend = extractvalue {float, i1} %up, 0
                %is.scaled = extractvalue {float, i1} %up, 1
                %inverse = call float @rcp(float %divisor)
                %scaled = fmul float %dividend, %inverse
                %near = call float @div.fmas.f32(float 0.0, float %inverse, float %scaled, i1 %is.scaled)
                %f = call float @div.fixup.f32(float %near, float %y, float %x)
                %r = bitcast float %f to i32";
    let rows = [[3.0, 4.0], [-5.0, 0.0], [3e38, 2.0], [1e-30, 1024.0], [7.0, f32::INFINITY]];
    let rows = rows.map(|[x, y]| [x, y, 0.0].map(f32::to_bits));
    check("gfx1100", body, &rows, |[x, y, _]| (f32::from_bits(x) / f32::from_bits(y)).to_bits());
}

#[test]
fn sums_of_differences_at_four_offsets() {
    fn at<const MASKS: bool>([a, b, c]: [u32; 3], offset: u32) -> u32 {
        let window = ((u64::from(b) << 32 | u64::from(a)) >> (8 * offset)) as u32;
        byte_distance(window, c, |byte| !MASKS || byte != 0)
    }
    /// As the IR does, it adds 1 to 4 to the sums, and gives them different weights.
    fn folded<const MASKS: bool>(row: [u32; 3]) -> u32 {
        (0..4).map(|offset| (at::<MASKS>(row, offset) + offset + 1) << (7 * offset)).sum()
    }
    let rows: Vec<_> =
        rows(16, 32, &[0, 0xff00, u64::MAX]).iter().map(|row| row.map(|it| it as u32)).collect();
    let cases: [(&str, &str, u32, Reference); 3] = [
        ("gfx900", "qsad.pk.u16.u8", 16, folded::<false>),
        ("gfx1030", "mqsad.pk.u16.u8", 16, folded::<true>),
        ("gfx1201", "mqsad.u32.u8", 32, folded::<true>),
    ];
    for (processor, name, bits, reference) in cases {
        let (ty, widen) = (format!("<4 x i{bits}>"), if bits == 16 { "zext" } else { "bitcast" });
        let body = format!(
            "%low = insertelement <2 x i32> poison, i32 %a, i32 0
             %both = insertelement <2 x i32> %low, i32 %b, i32 1
             %bytes = bitcast <2 x i32> %both to i64
             %sums = call {ty} @{name}(i64 %bytes, i32 %c, {ty} <i{bits} 1, i{bits} 2, i{bits} 3, i{bits} 4>)
             %wide = {widen} {ty} %sums to <4 x i32>
             %placed = shl <4 x i32> %wide, <i32 0, i32 7, i32 14, i32 21>
             {}
             %s = add i32 %e0, %e1  %t = add i32 %e2, %e3  %r = add i32 %s, %t",
            (0..4).map(|at| format!("%e{at} = extractelement <4 x i32> %placed, i32 {at}\n")).collect::<String>()
        );
        check(processor, &body, &rows, reference);
    }
}
