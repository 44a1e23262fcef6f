//! The generated meanings, against the host's arithmetic and values worked out apart from them.

mod division;
mod float;
mod integer;
mod lanes;
mod memory;

use gfxc_targets::isa::{Data, Modifier, Op};
use gfxc_targets::meaning::{
    Context, FloatMode, Meaning, OPERANDS, Results, ScalarResults, Settings, Source, meaning,
};
use gfxc_targets::{Processor, Target};

fn target(processor: &str) -> Target {
    Target::new(Processor::named(processor).unwrap())
}

/// Runs operations. Sources are the operands that are read, in order, without lane masks.
#[derive(Clone, Copy)]
struct Alu(Context);

impl Alu {
    fn on(processor: &str) -> Alu {
        Alu(Context { lanes: 64, exec: u64::MAX, ..Context::new(&target(processor)) })
    }

    fn new() -> Alu {
        Alu::on("gfx900")
    }

    fn with(self, modifier: Modifier, value: i64) -> Alu {
        let settings = Settings::new(|asked| (asked == modifier).then_some(value));
        Alu(Context { settings, ..self.0 })
    }

    fn mode(self, mode: FloatMode) -> Alu {
        Alu(Context { mode, ..self.0 })
    }

    fn exec(self, exec: u64) -> Alu {
        Alu(Context { exec, ..self.0 })
    }

    /// Sets `scc` and every bit of the lane-mask source.
    fn carry(self, set: bool) -> Alu {
        Alu(Context { scc: set, mask: if set { u64::MAX } else { 0 }, ..self.0 })
    }

    fn scalar(self, op: Op, values: &[u64]) -> ScalarResults {
        let Some(Meaning::Scalar(run)) = meaning(op) else { panic!("{op:?} is not scalar") };
        let mut operands = [0; OPERANDS];
        for (position, &value) in source_positions(op).zip(values) {
            operands[position] = value;
        }
        run(&self.0, &operands)
    }

    /// `value` gives a source in a lane.
    fn wave(self, op: Op, value: impl Fn(usize, usize) -> u64) -> Results {
        let Some(Meaning::Vector(run)) = meaning(op) else { panic!("{op:?} is not a vector one") };
        let dwords = |source, shift| -> Vec<u32> {
            (0..self.0.lanes).map(|lane| (value(source, lane) >> shift) as u32).collect()
        };
        let held: Vec<_> = (source_positions(op).enumerate())
            .map(|(source, position)| (position, dwords(source, 0), dwords(source, 32)))
            .collect();
        let mut sources = [Source::default(); OPERANDS];
        for (position, low, high) in &held {
            sources[*position] = Source { low, high };
        }
        let mut results = Results::default();
        run(&self.0, &sources, &mut results);
        results
    }

    /// The result and the flag of a scalar operation, or of one lane of a vector one.
    fn flagged(self, op: Op, values: &[u64]) -> (u64, bool) {
        if let Some(Meaning::Scalar(_)) = meaning(op) {
            let results = self.scalar(op, values);
            return (results.value, results.scc);
        }
        let results = Alu(Context { lanes: 1, ..self.0 }).wave(op, |source, _| values[source]);
        (u64::from(results.high[0]) << 32 | u64::from(results.low[0]), results.mask != 0)
    }

    fn run(self, op: Op, values: &[u64]) -> u64 {
        self.flagged(op, values).0
    }

    /// Checks rows of an operation, its sources and its result.
    #[track_caller]
    fn check(self, rows: &[(Op, &[u64], u64)]) {
        for &(op, values, wanted) in rows {
            let got = self.run(op, values);
            assert_eq!(got, wanted, "{} of {values:x?} is {got:#x}, not {wanted:#x}", op.name());
        }
    }
}

fn source_positions(op: Op) -> impl Iterator<Item = usize> {
    let operands = op.info().operands().iter().enumerate();
    operands.filter(|(_, operand)| operand.read && operand.data != Data::LaneMask).map(|(at, _)| at)
}

/// Bits that are often at the edge of some range.
fn awkward(random: &mut fastrand::Rng) -> u64 {
    let near_power = (1u64 << random.u32(..64)).wrapping_add_signed(random.i64(-2..=2));
    match random.u32(..4) {
        0 => near_power,
        1 => !near_power,
        2 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    }
}

#[test]
fn no_value_makes_a_meaning_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for op in Op::all() {
        let values: Vec<[u64; OPERANDS]> =
            (0..64).map(|_| std::array::from_fn(|_| awkward(&mut random))).collect();
        let settings = random.i64(..);
        let mut alu = Alu::new().exec(random.u64(..));
        alu.0.settings = Settings::new(|_| Some(settings));
        match meaning(op) {
            Some(Meaning::Scalar(_)) => {
                let keeps_exec = !op.name().contains("exec");
                for values in &values {
                    assert!(alu.scalar(op, values).exec == alu.0.exec || !keeps_exec, "{op:?}");
                }
            }
            Some(Meaning::Vector(_)) => {
                let results = alu.wave(op, |source, lane| values[lane][source]);
                let first = op.info().operands()[0];
                assert!(
                    first.data.bits() > 16 || results.low.iter().all(|&x| x < 1 << 16),
                    "{op:?}"
                );
            }
            _ => {}
        }
    }
}

/// The compiler exchanges sources on the word of the operations' descriptions.
#[test]
fn commuted_operations_mean_the_same() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut checked = 0;
    for op in Op::all().filter(|&op| meaning(op).is_some()) {
        let Some(other) = op.info().commuted else { continue };
        let first = usize::from(op.info().operands()[0].read && op.info().operands()[0].written);
        for _ in 0..40 {
            // With this bit clear in each half, no value is a NaN, whose payload depends on order.
            let values: [u64; 4] =
                std::array::from_fn(|_| awkward(&mut random) & !0x0800_0800_0800_0800);
            let mut exchanged = values;
            exchanged.swap(first, first + 1);
            let alu = Alu::new().carry(random.bool());
            assert_eq!(
                alu.flagged(op, &values),
                alu.flagged(other, &exchanged),
                "{op:?} {values:x?}"
            );
        }
        checked += 1;
    }
    assert!(checked > 300);
}
