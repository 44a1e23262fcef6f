//! Every conversion to or from a float of eight bits or fewer, and every one with stochastic
//! rounding. What each does is read from its name.

use fastrand::Rng;
use gfxc_tests::small_floats::*;
use half::{bf16, f16};

use crate::across_lanes::{Argument, Call, Lanes, Target, check, constant, intrinsics};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Small(SmallFloat),
    F16,
    Bf16,
    F32,
}

impl Format {
    fn named(name: &str, target: Target) -> Option<Format> {
        let has_one_zero = target.0 == "gfx942";
        Some(match name {
            "fp8" => Format::Small(if has_one_zero { E4M3_ONE_ZERO } else { E4M3 }),
            "bf8" => Format::Small(if has_one_zero { E5M2_ONE_ZERO } else { E5M2 }),
            "fp6" => Format::Small(E2M3),
            "bf6" => Format::Small(E3M2),
            "fp4" => Format::Small(E2M1),
            "f16" => Format::F16,
            "bf16" => Format::Bf16,
            "f32" => Format::F32,
            _ => return None,
        })
    }

    fn bits(self) -> usize {
        match self {
            Format::Small(small) => small.bits as usize,
            Format::F32 => 32,
            _ => 16,
        }
    }

    fn nearest(self, value: f64) -> u64 {
        match self {
            Format::Small(small) => small.nearest(value).into(),
            Format::F16 => f16::from_f64(value).to_bits().into(),
            Format::Bf16 => bf16::from_f64(value).to_bits().into(),
            Format::F32 => (value as f32).to_bits().into(),
        }
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Format::Small(small) => small.value(bits as u8),
            Format::F16 => f16::from_bits(bits as u16).into(),
            Format::Bf16 => bf16::from_bits(bits as u16).into(),
            Format::F32 => f32::from_bits(bits as u32).into(),
        }
    }

    /// LLVM's type for `count` values.
    fn ir_type(self, count: usize) -> String {
        let (scalar, count) = match self {
            Format::Small(_) => ("i32", (count * self.bits()).div_ceil(32)),
            Format::F16 => ("half", count),
            Format::Bf16 => ("bfloat", count),
            Format::F32 => ("float", count),
        };
        if count == 1 { scalar.into() } else { format!("<{count} x {scalar}>") }
    }
}

struct Conversion {
    name: &'static str,
    to: Format,
    from: Format,
    count: usize,
}

impl Conversion {
    fn new(target: Target, name: &'static str) -> Option<Conversion> {
        let formats =
            name.strip_prefix("cvt.")?.split('.').filter_map(|word| Format::named(word, target));
        let e5m3 = |format: Format| {
            if format.bits() == 8 && name.ends_with("e5m3") { Format::Small(E5M3) } else { format }
        };
        let [to, from] = *formats.map(e5m3).collect::<Vec<_>>() else { return None };
        let count = match name.split('.').find(|word| word.contains("pk")) {
            None => 1,
            Some("pk") => 2,
            Some("2xpk16") => 32,
            Some(word) => word[2..].parse().unwrap(),
        };
        Some(Conversion { name, to, from, count })
    }

    fn has(&self, word: &str) -> bool {
        self.name.split('.').any(|own| own == word)
    }

    /// The power of two that scales each lane, and the argument that says so.
    fn scales(&self, random: &mut Rng) -> ([f64; 64], Option<Lanes>) {
        let powers = [(); 64].map(|()| random.i32(-2..=0));
        let biased = |lane: usize| (127 + powers[lane]) as u64;
        if self.has("scalef32") {
            // Only the exponent counts.
            return (
                powers.map(|power| 2f64.powi(power)),
                Some(Lanes::of("float", |lane| biased(lane) << 23 | 5)),
            );
        }
        if self.has("scale") {
            // With `scale_sel` 0, the first 16 lanes hold the scales.
            let scales = std::array::from_fn(|lane| 2f64.powi(powers[lane % 16]));
            return (scales, Some(Lanes::of("i32", |lane| biased(lane) * 0x0101)));
        }
        ([1.0; 64], None)
    }

    /// The argument that picks `part` of a dword, where one does.
    fn selector(&self, narrow: Format, part: usize) -> Option<Argument> {
        let bits = narrow.bits() * self.count;
        let is_short =
            self.count == 2 && !self.has("scalef32") && self.has("f16") && narrow.bits() == 8;
        (bits < 32 && !is_short)
            .then(|| if bits == 16 { constant(1, part == 1) } else { constant(32, part) })
    }

    fn widening(&self, random: &mut Rng) -> Call {
        let Conversion { name, to, from, count } = *self;
        let parts = if self.selector(from, 0).is_some() { 32 / (count * from.bits()) } else { 1 };
        let (part, (scales, scale)) = (random.usize(..parts), self.scales(random));
        let source = Lanes::random(
            &if count == 2 && parts == 1 { "i16".into() } else { from.ir_type(count) },
            random,
        );
        let old = (count == 1 && to == Format::F16 && scale.is_some())
            .then(|| Lanes::random("<2 x half>", random));
        let mut expected = Vec::new();
        for (lane, at) in (0..64 * count).map(|at| (at / count, at % count)) {
            let value = from.value(source.get(lane, part * count + at, from.bits())) * scales[lane];
            if !value.is_nan() {
                expected
                    .push(((lane, at + usize::from(old.is_some()), to.bits()), to.nearest(value)));
            }
            expected.extend(old.as_ref().map(|old| ((lane, 0, 16), old.get(lane, 0, 16))));
        }
        let (result, high) = (
            to.ir_type(count + usize::from(old.is_some())),
            old.as_ref().map(|_| constant(1, true)),
        );
        let mut arguments: Vec<_> =
            old.into_iter().chain([source]).chain(scale).map(Argument::from).collect();
        arguments.extend(self.selector(from, part).into_iter().chain(high));
        arguments.extend(self.has("scale").then(|| constant(32, 0)));
        Call { expected, ..Call::new(name, &result, arguments) }
    }

    /// A number at or between two neighbours of the result's format, and the code that it should get.
    fn sample(&self, scale: f64, seed: u32, random: &mut Rng) -> (u64, u64) {
        let Conversion { to, from, .. } = *self;
        loop {
            let code = random.u64(..1 << to.bits());
            let (near, far) = (to.value(code), to.value(code + 1));
            // A seed of zero drops the fraction, and any seed keeps a value that has none.
            let fraction = match self.has("sr") && (1..u32::MAX).contains(&seed) {
                true => 0.0,
                false => f64::from(random.u8(..4)) / 4.0,
            };
            let value = near + (far - near) * fraction;
            let bits = from.nearest(value * scale);
            let is_usable = near != 0.0 && far.is_finite() && far.abs() > near.abs();
            if is_usable && from.value(bits) == value * scale {
                let rounded = code + u64::from(seed == u32::MAX && fraction > 0.0);
                return (bits, if self.has("sr") { rounded } else { to.nearest(value) });
            }
        }
    }

    fn narrowing(&self, random: &mut Rng) -> Call {
        let Conversion { name, to, from, count } = *self;
        let parts = if self.selector(to, 0).is_some() { 32 / (count * to.bits()) } else { 1 };
        let (part, (scales, scale)) = (random.usize(..parts), self.scales(random));
        let is_split = self.has("2xpk16")
            || (count == 2 && from == Format::F32 && !(self.has("sr") && self.has("fp4")));
        let ways = 1 + usize::from(is_split);
        let mut sources = vec![Lanes::zeros(&from.ir_type(count / ways)); ways];
        let result = match (to, count * to.bits()) {
            (Format::Small(_), 16) if parts == 1 => "i16".into(),
            (Format::Small(_), 16) if scale.is_some() => "<2 x i16>".into(),
            (Format::Small(_), _) => to.ir_type(count),
            _ => to.ir_type(2),
        };
        let old = (parts > 1).then(|| Lanes::random(&result, random));
        let seeds = [(); 64].map(|()| {
            [0, random.u32(1..u32::MAX), u32::MAX][random.usize(..2 + usize::from(count == 1))]
        });
        let mut expected = Vec::new();
        for (lane, at) in
            (0..64 * count * parts).map(|at| (at / (count * parts), at % (count * parts)))
        {
            let code = match &old {
                Some(old) if at / count != part => old.get(lane, at, to.bits()),
                _ => {
                    let (bits, code) = self.sample(scales[lane], seeds[lane], random);
                    sources[at % count % ways].set(lane, at % count / ways, from.bits(), bits);
                    code
                }
            };
            expected.push(((lane, at, to.bits()), code));
        }
        sources.extend(self.has("sr").then(|| Lanes::of("i32", |lane| seeds[lane].into())));
        let place = if scale.is_some() || to.bits() == 16 { 0 } else { sources.len() };
        sources.splice(place..place, old);
        let arguments =
            sources.into_iter().chain(scale).map(Argument::from).chain(self.selector(to, part));
        Call { expected, ..Call::new(name, &result, arguments.collect()) }
    }
}

#[test]
fn every_conversion_is_right() {
    let targets = [("gfx942", 8), ("gfx950", 59), ("gfx1201", 8), ("gfx1250", 66)];
    gfxc_tests::parallel::map(&targets, |&(processor, count)| {
        let (target, mut random) = ((processor, ""), Rng::with_seed(count as u64));
        let all = intrinsics(target, |_| true).into_iter();
        let conversions: Vec<_> = all.filter_map(|name| Conversion::new(target, name)).collect();
        assert!(conversions.len() >= count, "{processor} has {}", conversions.len());
        let turns = |it: &Conversion| if it.count > 2 { 1 } else { 2 };
        let calls =
            conversions.iter().flat_map(|it| std::iter::repeat_n(it, turns(it))).map(|it| {
                if it.to.bits() > it.from.bits() {
                    it.widening(&mut random)
                } else {
                    it.narrowing(&mut random)
                }
            });
        check(target, &calls.collect::<Vec<_>>(), true);
    });
}

#[test]
fn values_beyond_a_format_have_its_special_codes() {
    let values = [1e9, -1e9, f32::INFINITY, -1e-30];
    for (processor, kind, codes) in [
        ("gfx942", "fp8", [0x80, 0x80, 0x80, 0]),
        ("gfx942", "bf8", [0x80, 0x80, 0x80, 0]),
        ("gfx1201", "fp8", [0x7f, 0xff, 0x7f, 0x80]),
        ("gfx1201", "bf8", [0x7c, 0xfc, 0x7c, 0x80]),
    ] {
        let source = || Lanes::of("float", |lane| values[lane % 4].to_bits().into()).into();
        let arguments = vec![source(), source(), constant(32, 0), constant(1, false)];
        let expected = (0..4).map(|lane| ((lane, 0, 32), 0x0101 * codes[lane])).collect();
        let call = Call { expected, ..Call::new(&format!("cvt.pk.{kind}.f32"), "i32", arguments) };
        check((processor, ""), &[call], false);
    }
}
