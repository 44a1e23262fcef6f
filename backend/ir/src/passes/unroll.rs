//! Unrolls the counted loops of front ends that leave optimisation to the backend.
//!
//! Such a loop has a header that only tests a counter against a constant, and one more block. It
//! becomes straight code if that is short, and otherwise a loop of several copies with one test at
//! the bottom. Loops that are tested at the bottom already have been through an optimiser, which
//! has unrolled those that it should.

use super::{exits, shape, simplify};
use crate::edit::{Builder, Replacements};
use crate::*;

/// The most work that a loop may come to when it is unrolled whole, and when in part.
const WHOLE_SIZE: u32 = 300;
const PART_SIZE: u32 = 150;
const MOST_COPIES: u32 = 16;
/// How many loops of one nest can be unrolled.
const ROUNDS: usize = 3;

/// Takes and leaves a module in the form that [`prepare`](super::prepare) gives.
pub fn unroll(module: &mut Module) -> Result<()> {
    super::for_each_body(module, |module, function| {
        for _ in 0..ROUNDS {
            let found: Vec<_> = function
                .shape
                .loops
                .iter()
                .filter_map(|it| Counted::find(module, function, it))
                .collect();
            if found.is_empty() {
                break;
            }
            let (mut replacements, mut copies) =
                (Replacements::default(), vec![None; function.insts.len()]);
            for counted in found {
                counted.unroll(&mut Builder::new(module, function), &mut copies, &mut replacements);
            }
            replacements.apply(function);
            simplify::run(module, function);
            exits::unify(module, function);
            shape::run(module, function)?;
        }
        Ok(())
    })
}

struct Counted {
    header: Block,
    body: Block,
    exit: Block,
    counter: InstId,
    first: u32,
    step: u32,
    trips: u32,
    /// How many trips become one. Those that are left over follow the loop.
    copies: u32,
}

impl Counted {
    fn find(
        module: &Module,
        function: &Function,
        &Loop { header, latch: body, .. }: &Loop,
    ) -> Option<Counted> {
        let &[condition, if_true, exit] = function.operands(function.terminator(header)) else {
            return None;
        };
        let phis = function.phis(header);
        let only_counts = |&id: &InstId| {
            matches!(function[id].op, Op::Phi | Op::Binary(_) | Op::ICmp(_) | Op::Branch)
        };
        if body.index() != header.index() + 1
            || if_true != body.into()
            || !function[header].iter().all(only_counts)
        {
            return None;
        }
        let condition = condition.as_inst()?;
        let (Op::ICmp(IntPredicate::Ult | IntPredicate::Slt), &[counter, end]) =
            (function[condition].op, function.operands(condition))
        else {
            return None;
        };
        let counter =
            counter.as_inst().filter(|id| phis.contains(id) && function[*id].ty == Type::I32)?;
        let small =
            |value: Value| module.int_of(value).filter(|&it| it < 1 << 30).map(|it| it as u32);
        let next = incoming(function, counter, body, true).as_inst()?;
        let step = match (function[next].op, function.operands(next)) {
            (Op::Binary(BinaryOp::Add), &[from, step]) if from == counter.into() => {
                small(step).filter(|&it| it > 0)?
            }
            _ => return None,
        };
        let first = small(incoming(function, counter, body, false))?;
        let trips = small(end)?.checked_sub(first).filter(|&span| span > 0)?.div_ceil(step);

        let mut size = 0u32;
        for &id in function[header][phis.len()..].iter().chain(&function[body]) {
            size = size.saturating_add(match function[id].op {
                Op::Call { callee: Callee::Intrinsic(_), .. } => 4,
                Op::Call { .. } | Op::Phi => return None,
                Op::GetElementPtr(_)
                | Op::ExtractElement
                | Op::InsertElement
                | Op::Jump
                | Op::Branch => 0,
                _ => 1,
            });
        }
        // What costs nothing in the code still costs the compiler.
        let size = size.max((function[header].len() + function[body].len()) as u32 / 4);
        let copies = match trips.saturating_mul(size) {
            ..=WHOLE_SIZE => trips,
            _ => {
                let most = (PART_SIZE / size).clamp(1, MOST_COPIES).min(trips);
                (most.div_ceil(2)..=most).rfind(|&it| trips.is_multiple_of(it)).unwrap_or(most)
            }
        };
        Some(Counted { header, body, exit: exit.block(), counter, first, step, trips, copies })
    }

    /// The header becomes the whole loop. The body runs the trips that are left over, and then the
    /// header's instructions one last time.
    /// `copies` holds, by instruction, its value in the latest trip.
    fn unroll(
        &self,
        builder: &mut Builder,
        copies: &mut [Option<Value>],
        replacements: &mut Replacements,
    ) {
        let Counted { header, body, counter, .. } = *self;
        let function = &mut *builder.function;
        let phis = function.phis(header).to_vec();
        let mut tests = function[header].split_off(phis.len());
        let mut work = std::mem::take(&mut function[body]);
        let (branch, _) = (tests.pop(), work.pop());
        builder.offset = function[branch.expect("a block ends in a terminator")].offset;
        let stays_a_loop = self.copies < self.trips;
        let preheader = Block::new(header.index() - 1);

        let starts: Vec<Value> =
            phis.iter().map(|&phi| incoming(function, phi, body, false)).collect();
        let mut carried = starts.clone();
        if stays_a_loop {
            carried = phis
                .iter()
                .map(|&phi| builder.emit(Op::Phi, builder.function[phi].ty, &[]))
                .collect();
        }
        let new_phis = builder.insts.clone();
        let place = phis.iter().position(|&phi| phi == counter).expect("the counter is a phi");
        let base = carried[place];
        let mut run_trip = |builder: &mut Builder, carried: &[Value]| -> Vec<Value> {
            phis.iter().zip(carried).for_each(|(phi, &value)| copies[phi.index()] = Some(value));
            let latest = |copies: &[Option<Value>], value: Value| {
                value.as_inst().and_then(|id| *copies.get(id.index())?).unwrap_or(value)
            };
            for &id in tests.iter().chain(&work) {
                let operands: Vec<Value> =
                    builder.function.operands(id).iter().map(|&it| latest(copies, it)).collect();
                let made = builder.function.add(builder.function[id], &operands);
                builder.insts.push(made);
                copies[id.index()] = Some(made.into());
            }
            let next = |&phi: &InstId| latest(copies, incoming(builder.function, phi, body, true));
            phis.iter().map(next).collect()
        };
        for copy in 1..=self.copies {
            carried = run_trip(builder, &carried);
            let distance = copy * self.step;
            carried[place] = if stays_a_loop {
                let distance = builder.index(distance.into());
                builder.emit_with(
                    Op::Binary(BinaryOp::Add),
                    Type::I32,
                    Flags::NSW | Flags::NUW,
                    &[base, distance],
                )
            } else {
                builder.index((self.first + distance).into())
            };
        }

        let looped = self.trips - self.trips % self.copies;
        let count_after = |builder: &mut Builder, trips: u32| {
            builder.index((self.first + trips * self.step).into())
        };
        let end = count_after(builder, looped);
        if stays_a_loop {
            let again = builder.emit(Op::ICmp(IntPredicate::Ult), Type::I1, &[carried[place], end]);
            builder.emit(Op::Branch, Type::VOID, &[again, header.into(), body.into()]);
        } else {
            builder.emit(Op::Jump, Type::VOID, &[body.into()]);
        }
        let function = &mut *builder.function;
        for ((&phi, start), &next) in new_phis.iter().zip(starts).zip(&carried) {
            function.set_operands(phi, &[start, preheader.into(), next, header.into()]);
        }
        function[header] = std::mem::take(&mut builder.insts);

        carried[place] = end;
        for trips in looped..self.trips {
            carried = run_trip(builder, &carried);
            carried[place] = count_after(builder, trips + 1);
        }
        phis.iter().chain(&tests).chain(&work).for_each(|id| copies[id.index()] = None);
        phis.iter().zip(carried).for_each(|(&phi, last)| replacements.insert(phi, last));
        builder.insts.append(&mut tests);
        builder.function[body] = std::mem::take(&mut builder.insts);
        builder.function.append_jump(body, self.exit, builder.offset);
    }
}

/// What a header's phi takes from the latch, or else from before the loop.
fn incoming(function: &Function, phi: InstId, latch: Block, from_latch: bool) -> Value {
    let mut incoming = function.incoming(phi);
    incoming.find(|it| (it.1 == latch) == from_latch).expect("a header has two predecessors").0
}
