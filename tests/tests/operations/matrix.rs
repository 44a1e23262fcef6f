//! Every matrix intrinsic, against a plain product. Shapes come from the intrinsics' names, and the
//! places of elements from AMD's manuals.

use fastrand::Rng;
use gfxc_tests::small_floats::*;
use half::{bf16, f16};

use crate::across_lanes::{Argument, Call, Lanes, Target, check, constant, intrinsics, wave_size};

const FORMATS: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Cdna,
    Rdna3,
    Rdna4,
    Gfx125,
}

fn bits_of(element: &str) -> usize {
    element.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

/// What an intrinsic's name says, and the constants chosen for one call.
struct Product {
    target: Target,
    family: Family,
    name: &'static str,
    sizes: [usize; 3],
    blocks: usize,
    /// Of A, B, C and D.
    elements: [&'static str; 4],
    sparse: bool,
    mixed: bool,
    scaled: bool,
}

impl Product {
    fn new(target: Target, name: &'static str, turn: usize, random: &mut Rng) -> Product {
        let family = match target.0 {
            "gfx1100" => Family::Rdna3,
            "gfx1201" => Family::Rdna4,
            "gfx1250" => Family::Gfx125,
            _ => Family::Cdna,
        };
        let mut words = name.split('.').skip(1).filter(|word| !word.starts_with("scale"));
        let (result, shape) = (words.next().unwrap(), words.next().unwrap());
        let joined =
            shape.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == 'x');
        let mut sizes =
            shape[..shape.len() - joined.len()].split('x').map(|size| size.parse().unwrap());
        let sizes = [(); 3].map(|()| sizes.next().unwrap());
        let mut kinds = words.filter(|word| !["1k", "tied"].contains(word));
        let first = if joined.is_empty() { kinds.next().unwrap() } else { joined };
        let factors = [first, kinds.next().unwrap_or(first)];
        let [a, b] = factors.map(|kind| match kind {
            "f8f6f4" => FORMATS[random.usize(..5)],
            "f4" => "fp4",
            "iu8" => ["i8", "u8"][random.usize(..2)],
            "iu4" => ["i4", "u4"][random.usize(..2)],
            _ => kind,
        });
        let sparse = name.starts_with('s');
        let [c, d] = match result {
            "bf16f32" => ["f32", if sparse { "f32" } else { "bf16" }],
            _ => [result; 2],
        };
        let in_lane = match a {
            "f32" => 1,
            "bf16" if !name.ends_with("1k") => 2,
            _ => 4,
        };
        let blocks = match (a, sizes[0]) {
            ("f64", 4) => 4,
            _ if family == Family::Cdna && a != "f64" && a != "xf32" && sizes[2] == in_lane => {
                64 / sizes[0]
            }
            _ => 1,
        };
        let mixed = first == "f8f6f4";
        // An MFMA with constant scales of zero has none.
        let scaled = name.contains("scale") && (family != Family::Cdna || !turn.is_multiple_of(3));
        Product {
            target,
            family,
            name,
            sizes,
            blocks,
            elements: [a, b, c, d],
            sparse,
            mixed,
            scaled,
        }
    }

    /// A random element: its value and its bits. Sums of their products are exact.
    fn element(&self, kind: &str, random: &mut Rng) -> (f64, u64) {
        let value = match kind.as_bytes()[0] {
            b'i' => f64::from(random.i8(..) >> 8usize.saturating_sub(bits_of(kind))),
            b'u' => f64::from(random.u8(..) >> (8 - bits_of(kind))),
            _ => [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, -0.5, -1.0, -1.5, -2.0][random.usize(..10)],
        };
        (value, self.encode(kind, value))
    }

    fn encode(&self, kind: &str, value: f64) -> u64 {
        let has_one_zero = self.target.0 == "gfx942";
        match kind {
            "f64" => value.to_bits(),
            "f32" | "xf32" => (value as f32).to_bits().into(),
            "f16" => f16::from_f64(value).to_bits().into(),
            "bf16" => bf16::from_f64(value).to_bits().into(),
            "fp8" => [E4M3, E4M3_ONE_ZERO][usize::from(has_one_zero)].nearest(value).into(),
            "bf8" => [E5M2, E5M2_ONE_ZERO][usize::from(has_one_zero)].nearest(value).into(),
            "fp6" => E2M3.nearest(value).into(),
            "bf6" => E3M2.nearest(value).into(),
            "fp4" => E2M1.nearest(value).into(),
            _ => value as i64 as u64,
        }
    }

    /// The lane and item of element `k` in a line of A (0) or B (1). A sparse A counts what it stores.
    fn factor_place(&self, side: usize, block: usize, line: usize, k: usize) -> (usize, usize) {
        let (bits, [m, _, depth]) = (bits_of(self.elements[side]), self.sizes);
        let length = if self.sparse && side == 0 { depth / 2 } else { depth };
        let is_long = self.sparse && side == 1;
        let in_two = |run: usize| (line % 16 + 16 * (k / run % 2), k / (2 * run) * run + k % run);
        match self.family {
            Family::Cdna => {
                let share = length * m * self.blocks / 64;
                // Eight registers of 8- or 16-bit elements are two sets of four.
                let halves = if share * bits == 256 { 2 } else { 1 };
                let (half, k, share) =
                    (k / (length / halves), k % (length / halves), share / halves);
                (line + m * (block + self.blocks * (k / share)), half * share + k % share)
            }
            Family::Rdna3 => (line, k),
            Family::Rdna4 if wave_size(self.target) == 32 || length * bits == 64 => {
                in_two(if bits == 16 { 4 << usize::from(is_long) } else { length / 2 })
            }
            Family::Rdna4 => {
                let group = k / (length / 4);
                (line + 16 * if bits == 16 { group } else { [0, 2, 1, 3][group] }, k % (length / 4))
            }
            Family::Gfx125 => {
                let (lane, item) = in_two(match bits {
                    32 => 2,
                    4 | 6 => 32,
                    _ if is_long || self.mixed => 16,
                    _ => 8,
                });
                (lane, item + 64 * (line / 16))
            }
        }
    }

    /// The lane and item of an element of C or D. `high` picks the half of a register on RDNA 3.
    fn sum_place(&self, block: usize, i: usize, j: usize, high: bool) -> (usize, usize) {
        let ([m, n, _], lanes) = (self.sizes, wave_size(self.target));
        match (self.family, self.elements[3]) {
            (Family::Cdna, "f64") if m == 4 => (16 * i + 4 * block + j, 0),
            (Family::Cdna, "f64") => (16 * (i % 4) + j, i / 4),
            (Family::Cdna, _) if m == 4 => (4 * block + j, i),
            (Family::Cdna, _) => {
                (j + n * (i / 4 % (64 / n)), block * m * n / 64 + i / (256 / n) * 4 + i % 4)
            }
            (Family::Rdna3, "f16" | "bf16") => {
                ((16 * i + j) % lanes, 16 * i / lanes * 2 + usize::from(high))
            }
            (Family::Rdna3, _) => ((16 * i + j) % lanes, 16 * i / lanes),
            _ if lanes == 64 => (i / 4 % 2 * 32 + i / 8 * 16 + j, i % 4),
            _ => (i / 8 % 2 * 16 + j, i / 16 * 8 + i % 8),
        }
    }

    /// LLVM's type for `count` elements.
    fn ir_type(&self, kind: &str, count: usize) -> String {
        let is_cdna = self.family == Family::Cdna;
        let has_bfloat = self.family == Family::Gfx125
            || (is_cdna && self.sizes[0] * self.sizes[2] == 512 << usize::from(self.sparse));
        let (scalar, count) = match kind {
            "f64" => ("double", count),
            "f32" | "xf32" => ("float", count),
            "f16" => ("half", count),
            "bf16" => (if has_bfloat { "bfloat" } else { "i16" }, count),
            _ if is_cdna && !self.sparse && count * bits_of(kind) == 64 => ("i64", 1),
            _ => ("i32", (count * bits_of(kind)).div_ceil(32)),
        };
        if count == 1 { scalar.into() } else { format!("<{count} x {scalar}>") }
    }

    fn call(&self, random: &mut Rng) -> Call {
        let ([m, n, depth], lanes, name) = (self.sizes, wave_size(self.target), self.name);
        let is_cdna = self.family == Family::Cdna;
        let has_halves = self.family == Family::Rdna3 && bits_of(self.elements[3]) == 16;
        let high = has_halves && random.bool();
        // The log of the blocks that share one block of A, which block that is, and B's rotation.
        let shared = if is_cdna && self.elements[0] != "f64" {
            random.u32(..=self.blocks.ilog2())
        } else {
            0
        };
        let (source, rotated) =
            (random.usize(..1 << shared), self.blocks > 1 && self.elements[0] != "f64");

        let in_lane = |side: usize| {
            let stored =
                (self.blocks * [m, n][side] * depth) >> usize::from(self.sparse && side == 0);
            stored / if self.family == Family::Rdna3 { 16 } else { lanes }
        };
        let index_type = match (is_cdna, in_lane(0).max(32 / bits_of(self.elements[0]))) {
            (false, ..=4) => "i8",
            (false, 8) => "i16",
            (false, 32) => "i64",
            _ => "i32",
        };
        let sets = if is_cdna && self.sparse { 16 / in_lane(0) } else { 1 };
        let (set, mut indices) = (random.usize(..sets), Lanes::random(index_type, random));
        let scale_block = if name.contains("scale16") { 16 } else { 32 };
        let scale_picks = [(); 2].map(|()| random.usize(..if is_cdna { 4 } else { 2 }));
        let mut scales =
            [(); 2].map(|()| Lanes::random(if scale_block == 16 { "i64" } else { "i32" }, random));

        let mut matrices = [vec![0.0; self.blocks * m * depth], vec![0.0; self.blocks * n * depth]];
        let mut factors = [0, 1]
            .map(|side| Lanes::random(&self.ir_type(self.elements[side], in_lane(side)), random));
        for (side, lines) in [m, n].into_iter().enumerate() {
            let (kind, is_packed) = (self.elements[side], self.sparse && side == 0);
            for (at, values) in matrices[side].chunks_mut(depth).enumerate() {
                let (block, line, mut pair) = (at / lines, at % lines, [0; 2]);
                for k in 0..depth >> usize::from(is_packed) {
                    let ((value, bits), (lane, item)) =
                        (self.element(kind, random), self.factor_place(side, block, line, k));
                    let lane = if rotated && side == 1 { (lane + 16) % 64 } else { lane };
                    for lane in
                        (lane..64).step_by(if self.family == Family::Rdna3 { 16 } else { 64 })
                    {
                        factors[side].set(lane, item, bits_of(kind), bits);
                    }
                    if is_packed {
                        if k % 2 == 0 {
                            pair =
                                [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]][random.usize(..6)];
                        }
                        indices.set(lane, set * in_lane(0) + item, 2, pair[k % 2] as u64);
                    }
                    values[if is_packed { k / 2 * 4 + pair[k % 2] } else { k }] = value;
                }
                for (part, values) in
                    values.chunks_mut(scale_block).enumerate().filter(|_| self.scaled)
                {
                    let (power, pick) = (random.i32(-1..=1), scale_picks[side]);
                    let (lane, byte) = if is_cdna {
                        (line + lines * part, pick)
                    } else {
                        (line + (32 - lines) * pick, part)
                    };
                    scales[side].set(lane, byte, 8, (127 + power) as u64);
                    values.iter_mut().for_each(|value| *value *= 2f64.powi(power));
                }
            }
        }

        let sums = (self.blocks * m * n / lanes) << usize::from(has_halves);
        let [_, _, c_kind, d_kind] = self.elements;
        let mut addend = Lanes::random(&self.ir_type(c_kind, sums), random);
        let takes_sign = self.family == Family::Gfx125 && !self.sparse && c_kind != "i32";
        let (sign, mut expected) = (if takes_sign { random.usize(..4) } else { 0 }, Vec::new());
        for (block, i, j) in (0..self.blocks * m * n).map(|at| (at / (m * n), at / n % m, at % n)) {
            let ((lane, item), (c, bits)) =
                (self.sum_place(block, i, j, high), self.element(c_kind, random));
            addend.set(lane, item, bits_of(c_kind), bits);
            let from = if shared == 0 {
                block
            } else {
                block % (self.blocks >> shared) + source * (self.blocks >> shared)
            };
            let (row, column) =
                (&matrices[0][(from * m + i) * depth..], &matrices[1][(block * n + j) * depth..]);
            let total = (0..depth)
                .fold([c, -c, c.abs(), -c.abs()][sign], |total, k| total + row[k] * column[k]);
            expected.push(((lane, item, bits_of(d_kind)), self.encode(d_kind, total)));
            if name.ends_with("tied") {
                expected.push(((lane, item ^ 1, 16), addend.get(lane, item ^ 1, 16)));
            }
        }

        let format = |side: usize| {
            constant(32, FORMATS.iter().position(|&it| it == self.elements[side]).unwrap())
        };
        let mut arguments: Vec<Argument> = Vec::new();
        for (side, factor) in factors.into_iter().enumerate() {
            let kind = self.elements[side];
            match self.family {
                Family::Cdna => {}
                _ if name.contains("iu") => arguments.push(constant(1, kind.starts_with('i'))),
                _ if self.mixed => arguments.push(format(side)),
                Family::Gfx125 if bits_of(kind) >= 16 => arguments.push(constant(1, false)),
                _ => {}
            }
            arguments.push(factor.into());
        }
        arguments.extend(takes_sign.then(|| constant(16, sign)));
        arguments.push(addend.into());
        arguments.extend(self.sparse.then(|| indices.into()));
        match self.family {
            Family::Cdna if self.mixed => arguments.extend([0, 1].map(format)),
            Family::Cdna if self.sparse => arguments.extend([constant(32, 0), constant(32, set)]),
            Family::Cdna => arguments.extend(
                [shared as usize, source, 3 * usize::from(rotated)].map(|it| constant(32, it)),
            ),
            Family::Rdna3 | Family::Rdna4 if c_kind == "i32" => arguments.push(constant(1, true)),
            Family::Rdna3 | Family::Rdna4 if bits_of(c_kind) == 16 && !self.sparse => {
                arguments.push(constant(1, high))
            }
            _ => {}
        }
        for (scale, pick) in scales.into_iter().zip(scale_picks).filter(|_| name.contains("scale"))
        {
            arguments.push(constant(32, pick));
            arguments.extend((!is_cdna).then(|| constant(32, 0)));
            arguments.push(if self.scaled { scale.into() } else { constant(32, 0) });
        }
        if self.family == Family::Gfx125 && (name.contains("scale") || !name.ends_with("f4")) {
            arguments.extend((0..2 + usize::from(c_kind == "i32")).map(|_| constant(1, false)));
        }
        Call { expected, ..Call::new(name, &self.ir_type(d_kind, sums), arguments) }
    }
}

/// Each intrinsic once, and again wherever it is another instruction or has another layout.
#[test]
fn every_product_is_right() {
    let is_product =
        |name: &str| ["mfma.", "smfmac.", "wmma.", "swmmac."].iter().any(|it| name.starts_with(it));
    // With the least number of products that each should have.
    type Row = (Target, usize, fn(&str) -> bool);
    let targets: [Row; 9] = [
        (("gfx908", ""), 20, |_| true),
        (("gfx90a", ""), 7, |name| name.ends_with("1k") || name.ends_with("f64")),
        (("gfx942", ""), 46, |_| true),
        (("gfx950", ""), 38, |name| {
            intrinsics(("gfx942", ""), |older| older == name).is_empty()
                || name.contains("p8")
                || name.contains("bf8")
        }),
        (("gfx1100", ""), 8, |_| true),
        (("gfx1100", "+wavefrontsize64"), 8, |_| true),
        (("gfx1201", ""), 22, |_| true),
        (("gfx1201", "+wavefrontsize64"), 22, |_| true),
        (("gfx1250", ""), 43, |_| true),
    ];
    gfxc_tests::parallel::map(&targets, |&(target, count, is_wanted)| {
        let mut random = Rng::with_seed(count as u64);
        let mut names = intrinsics(target, |name| is_product(name) && is_wanted(name));
        assert!(names.len() >= count, "{target:?} has {}", names.len());
        // These take a pair of formats, so they get more turns.
        names.extend(intrinsics(target, |name| name.ends_with("f8f6f4")).repeat(3));
        let call = |(turn, name)| Product::new(target, name, turn, &mut random).call(&mut random);
        check(target, &names.into_iter().enumerate().map(call).collect::<Vec<_>>(), true);
    });
}
