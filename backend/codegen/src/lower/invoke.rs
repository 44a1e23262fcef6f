//! Calls to functions that were not inlined.

use gfxc_ir::{
    CallAttributes, CallingConvention, Definition, InstId, ParamFlags, Result, Symbol, Value,
};
use gfxc_mc::Reg;
use gfxc_mc::object::hidden_arguments_offset;
use gfxc_sync::{AccessKind, Semantics};
use gfxc_targets::select::{IrOp, ValueType};
use gfxc_targets::{Arrival, EntryValue};

use super::Lowerer;
use super::convention::{Convention, Passing, Slot};
use super::registers::Sharing;
use super::values::Members;
use crate::call_graph::Usage;
use crate::graph::{Call, Id, Opaque};
use crate::limits;

/// How much of a `byval` argument is in registers at once while it is copied.
const COPY_STEP: u64 = 64;

/// The dwords that a call passes in registers.
type Passed = Vec<(Reg, Id)>;

impl Lowerer<'_> {
    /// `callee` is `None` for a call through the pointer that is the last operand.
    pub(super) fn invoke(
        &mut self,
        id: InstId,
        callee: Option<Symbol>,
        attributes: CallAttributes,
    ) -> Result<Members> {
        let (result, mut arguments) = (self.function[id].ty, self.function.operands(id));
        let address = match callee {
            Some(name) => {
                self.check_callee(name)?;
                self.address_of(name)?
            }
            None => {
                let pointer = *arguments.split_off_last().expect("the verifier checks this");
                self.scalar(pointer)?
            }
        };
        if self.build.graph[address].size != crate::graph::Size::QWORD {
            return Err(self.unsupported("a call through a pointer that is not 64 bits wide"));
        }
        self.uses_stack_pointer = true;
        let usage = self.usages.of(self.module, callee);
        self.callees = Some(self.callees.unwrap_or_default().max(usage));

        let mut convention = Convention::new(&self.properties.target);
        let mut passed = Passed::new();
        let sizes = self.result_sizes(result)?;
        let mut result_memory = None;
        if sizes.is_none() {
            let types = &self.module.types;
            let memory = self.take_from_frame(types.size(result), types.align(result).min(16))?;
            self.pass(convention.next_slot(false), memory, &mut None, &mut passed)?;
            result_memory = Some(memory);
        }
        let mut stack = None;
        for (index, &argument) in arguments.iter().enumerate() {
            let (ty, attributes) =
                (self.type_of(argument), self.module.argument_attributes(attributes, index));
            match self.passing(&mut convention, ty, attributes)? {
                Passing::Copy { offset, bytes } => {
                    let alignment = attributes.align.map_or(1, |align| align.bytes());
                    let stack = *stack.get_or_insert_with(|| self.stack_top());
                    self.copy_to_stack(argument, alignment, bytes, (stack, offset))?
                }
                Passing::Dwords(slots) => {
                    let members = self.value(argument)?;
                    let dwords = self.passed_dwords(ty, &members, attributes.flags)?;
                    for ((slot, _), dword) in slots.into_iter().zip(dwords) {
                        self.pass(slot, dword, &mut stack, &mut passed)?;
                    }
                }
            }
        }
        self.outgoing_bytes = self.outgoing_bytes.max(convention.stack_bytes);
        self.pass_inputs(&usage, &mut passed);

        let operands: Vec<Id> = [address].into_iter().chain(passed.iter().map(|it| it.1)).collect();
        let calls = &mut self.build.graph.calls;
        calls.push(Call { arguments: passed.iter().map(|it| it.0).collect() });
        let (opaque, sizes) = (Opaque::Call(calls.len() as u32 - 1), sizes.unwrap_or_default());
        let call = self.build.opaque(opaque, sizes.len() as u8, &operands);
        if let Some(memory) = result_memory {
            let place = self.private_place(memory, 0, AccessKind::Load)?;
            return self.load_value(result, &place);
        }
        let mut registers = Vec::new();
        for (index, size) in (0..).zip(sizes) {
            let register = self.build.extract(call, index);
            registers.push(self.resize(register, 32, size.bits(), false));
        }
        self.out_of_registers(result, Sharing::Halves, &mut registers.into_iter())
    }

    fn check_callee(&self, name: Symbol) -> Result<()> {
        let Some(Definition::Function(index)) = self.module.definition(name) else { return Ok(()) };
        let callee = &self.module.functions[index as usize];
        let problem = match callee.convention {
            _ if callee.variadic => "is variadic".to_owned(),
            _ if callee.return_attributes.flags.contains(ParamFlags::INREG) => {
                "has an `inreg` result".to_owned()
            }
            CallingConvention::C | CallingConvention::Fast | CallingConvention::Cold => {
                return Ok(());
            }
            other => format!("has the convention `{}`", other.keyword()),
        };
        let name = self.module.display_name(name);
        Err(self.unsupported(format_args!("a call to `{name}`, which {problem},")))
    }

    fn pass(
        &mut self,
        slot: Slot,
        dword: Id,
        stack: &mut Option<Id>,
        passed: &mut Passed,
    ) -> Result<()> {
        match slot {
            Slot::Register(reg) => passed.push((reg, dword)),
            Slot::Stack(offset) => {
                let stack = *stack.get_or_insert_with(|| self.stack_top());
                let place = self.private_place(stack, offset, AccessKind::Store)?;
                self.store_bytes(&place, 4, &[dword])?;
            }
        }
        Ok(())
    }

    fn copy_to_stack(
        &mut self,
        source: Value,
        alignment: u64,
        bytes: u64,
        (stack, offset): (Id, u32),
    ) -> Result<()> {
        if bytes > limits::BYVAL_BYTES {
            let most = limits::BYVAL_BYTES;
            return Err(self.error(format!("a `byval` argument exceeds the limit of {most} bytes")));
        }
        let semantics = Semantics::Plain { volatile: false, nontemporal: false };
        let from = self.place(source, alignment, AccessKind::Load, semantics)?;
        let to = self.private_place(stack, offset, AccessKind::Store)?;
        for done in (0..bytes).step_by(COPY_STEP as usize) {
            let length = COPY_STEP.min(bytes - done);
            let dwords = self.load_bytes(&from.advanced(done), length)?;
            self.store_bytes(&to.advanced(done), length, &dwords)?;
        }
        Ok(())
    }

    /// Passes on what the kernel was launched with, as far as the callee needs it.
    fn pass_inputs(&mut self, callee: &Usage, passed: &mut Passed) {
        let facts = self.properties.target.facts();
        let stays_put = |value| {
            facts.kernel_inputs.iter().any(|row| (row.value, row.arrival) == (value, Arrival::Ttmp))
        };
        for row in facts.call_inputs.iter().filter(|row| callee.inputs.contains(row.value)) {
            let value = match row.value {
                value if stays_put(value) => continue,
                // Only LLVM's code reads it, and no function changes it.
                EntryValue::ScratchDescriptor
                    if facts.architected_scratch || !self.function.is_kernel() =>
                {
                    continue;
                }
                EntryValue::KernargPtr => {
                    self.reads_hidden_arguments = true;
                    let offset = hidden_arguments_offset(&self.properties.target, &self.arguments);
                    self.kernel_argument_address(offset)
                }
                EntryValue::WorkitemIdX => self.workitem_id(0),
                EntryValue::WorkitemIdY => self.workitem_id(1),
                EntryValue::WorkitemIdZ => self.workitem_id(2),
                value => self.entry_value(value),
            };
            let first = if row.arrival == Arrival::Vgpr { Reg::vgpr } else { Reg::sgpr };
            for (index, dword) in (row.index as u16..).zip(self.build.dwords(value)) {
                let field = self.op_with(IrOp::Shl, ValueType::I32, dword, row.low.into());
                match passed.iter().position(|it| it.0 == first(index, 1)) {
                    Some(at) => {
                        passed[at].1 = self.op(IrOp::Or, ValueType::I32, [passed[at].1, field])
                    }
                    None => passed.push((first(index, 1), field)),
                }
            }
        }
    }
}
