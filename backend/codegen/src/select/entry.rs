//! The start and end of a function: the registers that values arrive and leave in.

use gfxc_mc::object::{EntryState, Location};
use gfxc_mc::{Inst, Operand, Reg};
use gfxc_targets::isa::{Modifier, Op, RegisterFile};
use gfxc_targets::select::{MemoryPath, Request};
use gfxc_targets::{Arrival, EntryValue, Target};

use super::emit::Destination;
use super::sources::{Source, Span, What};
use super::{Selector, offset_fits};
use crate::graph::{Id, Input, Kind};
use crate::machine::{Action, Bank, Constraint, Use};

/// Unused dwords between two arguments that are loaded rather than starting another load.
const LARGEST_GAP: u32 = 3;

/// Where a called function finds a value.
fn call_input(target: &Target, value: EntryValue) -> Option<Location> {
    let facts = target.facts();
    let mut kernel_inputs = facts.kernel_inputs.iter();
    let (arrival, index, dwords, low, width) = match kernel_inputs.find(|row| row.value == value) {
        Some(row) if row.arrival == Arrival::Ttmp => {
            (row.arrival, row.index, row.dwords, row.low, row.width)
        }
        _ => {
            let row = facts.call_inputs.iter().find(|row| row.value == value)?;
            (row.arrival, row.index, row.dwords, row.low, row.width)
        }
    };
    let file = match arrival {
        Arrival::Ttmp => RegisterFile::Ttmp,
        Arrival::Vgpr => RegisterFile::Vgpr,
        _ => RegisterFile::Sgpr,
    };
    Some(Location {
        reg: Reg::new(file, index as u16, dwords as u8),
        low: low as u8,
        width: width as u8,
    })
}

fn whole(reg: Reg) -> Location {
    Location { reg, low: 0, width: 32 }
}

/// The variables of the registers that are live on entry.
#[derive(Default)]
struct Arrivals(Vec<(Reg, Span)>);

impl Arrivals {
    fn source(&self, reg: Reg) -> Source {
        let arrival = self.0.iter().find(|arrival| arrival.0 == reg);
        arrival.map_or(Source::new(What::Register(reg)), |arrival| arrival.1.into())
    }
}

impl Selector<'_> {
    pub(super) fn receive_inputs(&mut self, entry: Option<&EntryState>) {
        let (graph, target) = (self.graph, self.target);
        let locate =
            |value| entry.map_or_else(|| call_input(target, value), |entry| entry.get(value));
        let mut located = Vec::new();
        let (mut arguments, mut reserved) = (Vec::new(), Vec::new());
        for &id in &graph.inputs {
            self.current = id;
            match graph[id].kind {
                Kind::Input(Input::KernelArgument(dword)) => {
                    match entry.and_then(|entry| entry.preloaded(dword)) {
                        Some(reg) => located.push((id, whole(reg))),
                        None => arguments.push((dword, id)),
                    }
                }
                Kind::Input(Input::Vgpr(index)) => {
                    located.push((id, whole(Reg::vgpr(index.into(), 1))))
                }
                Kind::Input(Input::Sgpr(index)) => {
                    located.push((id, whole(Reg::sgpr(index.into(), 1))))
                }
                Kind::Input(Input::Reserved(index)) => reserved.push((id, index)),
                Kind::Input(Input::Entry(value)) => match locate(value) {
                    Some(location) => located.push((id, location)),
                    None => {
                        self.fail(format!(
                            "{} does not supply `{}`",
                            target.processor().name(),
                            value.name()
                        ));
                        self.values[id.index()] = self.number_parts(0, self.dwords_of(id));
                    }
                },
                _ => {}
            }
        }
        let register = |value| entry?.get(value).map(|location| location.reg);
        let segment = register(EntryValue::KernargPtr);
        let scratch =
            register(EntryValue::FlatScratchBase).zip(register(EntryValue::ScratchWaveOffset));
        let return_address =
            entry.is_none().then(|| Reg::sgpr(target.facts().return_address_sgpr as u16, 2));

        let scratch_registers = scratch.into_iter().flat_map(|(base, offset)| [base, offset]);
        let others = segment.into_iter().chain(return_address).chain(scratch_registers);
        let registers = located.iter().map(|(_, location)| location.reg).chain(others);
        let mut arrivals = Arrivals::default();
        self.arrive(&mut arrivals, registers.clone().filter(|reg| !reg.is_vector()));
        self.return_address = return_address.map(|reg| arrivals.source(reg));
        if let Some((base, offset)) = scratch {
            self.set_up_scratch(arrivals.source(base), arrivals.source(offset));
        }
        // Only now could they be spilled.
        self.arrive(&mut arrivals, registers.filter(|reg| reg.is_vector()));
        if let Some(segment) = segment {
            self.load_arguments(arrivals.source(segment), arguments);
        }
        for (id, location) in located {
            self.current = id;
            let mut value = self.field(arrivals.source(location.reg), location);
            if let Some((_, offset)) = scratch
                && graph[id].kind == Kind::Input(Input::Entry(EntryValue::ScratchDescriptor))
            {
                value = self.advance(value, arrivals.source(offset)).into();
            }
            self.values[id.index()] = self.resolve(value, self.dwords_of(id));
        }
        for (id, index) in reserved {
            let register = Source::new(What::Register(Reg::sgpr(index.into(), 1)));
            self.values[id.index()] = self.resolve(register, 1);
        }
    }

    fn arrive(&mut self, arrivals: &mut Arrivals, registers: impl Iterator<Item = Reg>) {
        let first = self.out.bindings.len();
        for reg in registers.filter(|reg| reg.file != RegisterFile::Ttmp) {
            if arrivals.0.iter().all(|arrival| arrival.0 != reg) {
                let span = self
                    .fresh(if reg.is_vector() { Bank::Vector } else { Bank::Scalar }, reg.dwords);
                let first_var = self.out.banks.len() - usize::from(reg.dwords);
                self.is_divergent[first_var..].fill(reg.is_vector());
                self.bind(span, Use::Write, Constraint::Register(reg.index), None);
                arrivals.0.push((reg, span));
            }
        }
        self.out.push(Action::Bind, first, true);
    }

    fn field(&mut self, source: Source, Location { reg, low, width }: Location) -> Source {
        let [low, width] = [low, width].map(u64::from);
        match (width, reg.is_vector()) {
            (32, _) => source,
            (_, true) => {
                self.instruction(Op::VBfeU32, &[source, Source::number(low), Source::number(width)])
            }
            (_, false) => {
                self.instruction(Op::SBfeU32, &[source, Source::number(width << 16 | low)])
            }
        }
    }

    /// Adds to the address in the first two dwords of a value.
    fn advance(&mut self, value: Source, bytes: Source) -> Span {
        let value = self.resolve(value, 2);
        let low = self.instruction(Op::SAddU32, &[value.part(0).into(), bytes]);
        let high = self.instruction(Op::SAddcU32, &[value.part(1).into(), Source::number(0)]);
        self.join(
            [low, high].into_iter().chain((2..value.len).map(|index| value.part(index).into())),
        )
    }

    fn set_up_scratch(&mut self, base: Source, wave_offset: Source) {
        let address = self.advance(base, wave_offset);
        let hwregs = self.facts.flat_scratch_hwregs;
        for (&hwreg, half) in hwregs.iter().zip([0, 1].map(|half| address.part(half).into())) {
            self.instruction(Op::SSetregB32, &[Source::number(hwreg.into()), half]);
        }
        if hwregs.is_empty() {
            self.instruction_to(
                Destination::Special(RegisterFile::FlatScratch),
                Op::SMovB64,
                &[address.into()],
            );
        }
    }

    /// Loads the dwords that are used, in few instructions, and nothing past the last.
    fn load_arguments(&mut self, segment: Source, mut arguments: Vec<(u32, Id)>) {
        arguments.sort_unstable();
        for mut run in arguments.chunk_by(|a, b| b.0 - a.0 <= LARGEST_GAP + 1) {
            while let [(first, id), ..] = *run {
                self.current = id;
                // From an even dword, pointers land in aligned pairs.
                let first = if run.len() > 1 { first & !1 } else { first };
                let bytes = 4 * (run[run.len() - 1].0 + 1 - first);
                let Some(transfer) = self.target.transfer(MemoryPath::Scalar, bytes.into(), 4)
                else {
                    return self.fail("the processor has no scalar loads");
                };
                if !offset_fits(self.target, transfer.load, (4 * first).into()) {
                    self.fail("this argument lies too far into the kernel's arguments");
                }
                let (sources, modifiers) =
                    ([segment, Source::OFF], [(Modifier::Offset, 4 * first as i32)]);
                let request = Request {
                    op: transfer.load,
                    sources: &sources,
                    old: None,
                    vcc: None,
                    modifiers: &modifiers,
                };
                let [loaded, _] = self.emit(request, Destination::Fresh);
                let loaded = self.resolve(loaded, 0);
                let (covered, rest) =
                    run.split_at(run.partition_point(|entry| entry.0 < first + transfer.bytes / 4));
                for &(dword, id) in covered {
                    self.values[id.index()] = loaded.part((dword - first) as u8);
                }
                run = rest;
            }
        }
    }

    pub(super) fn leave(&mut self, results: &[Id]) {
        let Some(return_address) = self.return_address else {
            return self.verbatim(&[Inst::new(Op::SEndpgm, &[Operand::constant(0)])]);
        };
        let results: Vec<Span> =
            results.iter().map(|&id| self.in_bank(id.into(), 1, Bank::Vector)).collect();
        let return_address = self.resolve(return_address, 2);
        let first = self.out.bindings.len();
        for (register, result) in (0..).zip(results) {
            self.bind(result, Use::Read, Constraint::Register(register), None);
        }
        let home = Constraint::Register(self.facts.return_address_sgpr as u16);
        self.bind(return_address, Use::Read, home, Some(0));
        self.finish_instruction(&Inst::new(Op::SSetpcB64, &[]), first, true);
    }
}
