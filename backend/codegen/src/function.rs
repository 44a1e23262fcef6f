//! Takes one function through every pass.

use gfxc_ir::{Error, Function, Module, Result};
use gfxc_mc::Code;
use gfxc_mc::object::{self, EntryState, Kernel, registers_used};
use gfxc_sync::FunctionKind;
use gfxc_targets::isa::Op;
use gfxc_targets::select::Intrinsic;
use gfxc_targets::{EntryValue, RegisterUse, Target};

use crate::allocate::OutOfRegisters;
use crate::budget::{Allocated, Terms};
use crate::call_graph::{Usage, Usages};
use crate::graph::{Input, Kind};
use crate::lds::LdsLayout;
use crate::lower::Lowered;
use crate::machine::Bank;
use crate::properties::Properties;
use crate::symbols::SymbolTable;
use crate::timings::Timings;
use crate::uniformity::Uniformity;
use crate::{
    assembly, budget, dead_code, frame, layout, lower, optimize, pages, polish, preload, select,
    uniformity,
};

/// What a function needs to know of the rest of its module.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub module: &'a Module,
    pub symbols: &'a SymbolTable,
    /// By the module's symbols.
    pub intrinsics: &'a [Option<Intrinsic>],
    pub lds: &'a LdsLayout,
    pub usages: &'a Usages,
    /// The registers of all the functions that are not kernels, once those are compiled.
    pub callable_registers: RegisterUse,
    pub keeps_text: bool,
    pub timings: &'a Timings,
}

pub fn compile(
    function: &Function,
    properties: &Properties,
    surroundings: Surroundings,
) -> Result<(object::Function, Usage)> {
    let Surroundings { module, lds, timings, .. } = surroundings;
    let (target, shape) = (properties.target, &function.shape);
    let mut lowered = timings.of("lower", || lower::lower(function, properties, surroundings))?;
    let graph = &mut lowered.graph;
    timings.of("lower", || graph.prune(shape));
    if properties.optimizes {
        timings.of("optimise", || {
            optimize::before_uniformity(&target, graph, shape, function.is_kernel())
        });
    }
    let mut uniformity = timings.of("uniformity", || uniformity::analyse(&target, graph, shape));
    if properties.optimizes {
        let levels = &mut uniformity.levels;
        timings.of("optimise", || optimize::after_uniformity(&target, graph, shape, levels));
        timings.of("schedule", || optimize::schedule(properties, graph, shape, levels));
    }
    let job = Job { function, properties, lowered: &lowered, uniformity, timings };

    let mut usage = usage_of(&lowered);
    let uses_scratch = lowered.scratch_bytes > 0 || usage.uses_stack();
    let mut entry =
        function.is_kernel().then(|| entry_state(&target, &lowered, &usage, uses_scratch));
    let mut allocated = job.allocate(entry.as_ref())?;
    // Spills may need scratch to be set up, which changes the registers that a kernel starts with.
    if entry.is_some() && allocated.allocation.slots[Bank::Vector as usize] > 0 {
        let with_scratch = Some(entry_state(&target, &lowered, &usage, true));
        if with_scratch != entry {
            entry = with_scratch;
            allocated = job.allocate(entry.as_ref())?;
        }
    }
    let [sgpr_spills, vgpr_spills] = allocated.allocation.slots;
    let frame_bytes = frame::wrap(&target, &mut allocated, &job.terms());
    usage.stack_bytes = usage.stack_bytes.saturating_add(frame_bytes);
    let (code, registers) = job.finish(allocated)?;
    usage.registers = usage.registers.max(registers);
    let kernel = entry.map(|entry| Kernel {
        hidden_arguments: lowered
            .reads_hidden_arguments
            .then(|| requested_hidden_arguments(module, function, &target, lds)),
        arguments: lowered.arguments,
        preload_fallback: preload::fallback(&target, &entry),
        registers: callees_registers(properties, &usage, surroundings.callable_registers),
        lds_bytes: lds.bytes,
        named_barriers: lds.named_barriers,
        cluster_size: properties.cluster_size,
        scratch_bytes: usage.stack_bytes,
        dynamic_stack: usage.has_dynamic_stack(),
        sgpr_spills,
        vgpr_spills,
        float_modes: properties.modes,
        max_workgroup_size: properties.max_workgroup_size,
        required_workgroup_size: properties.required_workgroup_size,
        uniform_workgroups: properties.uniform_workgroups,
        ..Kernel::new(&target, entry)
    });
    let encode = || object::Function::new(target, &code, kernel, surroundings.keeps_text);
    Ok((timings.of("encode", encode), usage))
}

/// All but the function's own frame and registers. It gets what its code reads, whatever its
/// attributes say.
fn usage_of(lowered: &Lowered) -> Usage {
    let mut usage = lowered.callees.unwrap_or_default();
    for &id in &lowered.graph.inputs {
        match lowered.graph[id].kind {
            Kind::Input(Input::Entry(value)) => usage.inputs.insert(value),
            Kind::Input(Input::KernelArgument(_)) => usage.inputs.insert(EntryValue::KernargPtr),
            _ => {}
        }
    }
    usage.stack_bytes = usage.stack_bytes.max(lowered.outgoing_bytes);
    usage.grows_stack |= lowered.grows_stack;
    usage
}

fn entry_state(
    target: &Target,
    lowered: &Lowered,
    usage: &Usage,
    uses_scratch: bool,
) -> EntryState {
    let scratch = [EntryValue::FlatScratchBase, EntryValue::ScratchWaveOffset];
    let needs = usage.inputs.iter().chain(scratch.into_iter().filter(|_| uses_scratch));
    EntryState::preloading(target, needs, preload::wanted_dwords(lowered))
}

/// Code from elsewhere may use every register that the workgroup's size allows.
fn callees_registers(properties: &Properties, usage: &Usage, callable: RegisterUse) -> RegisterUse {
    let (target, size) = (&properties.target, properties.max_workgroup_size);
    if !usage.calls_outside {
        return if usage.recurses { callable.max(usage.registers) } else { usage.registers };
    }
    let (facts, total) = (target.facts(), target.vgpr_budget(target.min_waves_for_workgroup(size)));
    let (vgprs, agprs) = match facts.agpr_offset_granule {
        0 => (total, total.min(facts.agprs)),
        _ => (total.min(facts.vgprs), total.saturating_sub(facts.vgprs)),
    };
    RegisterUse { sgprs: target.max_sgprs(size), vgprs, agprs, vcc: true, flat_scratch: true }
}

/// Of the hidden arguments that cost the runtime work, those that the kernel does not disclaim.
fn requested_hidden_arguments(
    module: &Module,
    function: &Function,
    target: &Target,
    lds: &LdsLayout,
) -> Vec<&'static str> {
    let on_request = target.facts().hidden_arguments.iter().filter(|row| row.on_request);
    let is_wanted =
        |attribute: &str| !attribute.is_empty() && module.attribute(function, attribute).is_none();
    on_request
        .filter(|row| is_wanted(row.unless_attribute) || (row.with_dynamic_lds && lds.has_dynamic))
        .map(|row| row.kind)
        .collect()
}

struct Job<'a> {
    function: &'a Function,
    properties: &'a Properties,
    lowered: &'a Lowered,
    uniformity: Uniformity,
    timings: &'a Timings,
}

impl Job<'_> {
    fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(self.function.offset, message)
    }

    fn terms(&self) -> Terms {
        Terms {
            is_kernel: self.function.is_kernel(),
            workgroup_size: self.properties.max_workgroup_size,
            waves: self.properties.min_waves,
            calls: self.lowered.callees.is_some(),
            uses_stack_pointer: self.lowered.uses_stack_pointer,
            frame_bytes: self.lowered.scratch_bytes,
        }
    }

    fn allocate(&self, entry: Option<&EntryState>) -> Result<Allocated> {
        let Properties { ref target, modes, .. } = *self.properties;
        let (graph, shape, uniformity) =
            (&self.lowered.graph, &self.function.shape, &self.uniformity);
        let has_stack = entry.is_none() || self.lowered.uses_stack_pointer;
        let setting = select::Setting { target, modes, graph, shape, uniformity, entry, has_stack };
        let mut machine = self.timings.of("select", || select::select(setting))?;
        self.timings.of("select", || dead_code::remove(&mut machine));
        self.timings
            .of("allocate", || budget::allocate_within(target, &machine, self.terms()))
            .map_err(|OutOfRegisters| {
                self.error("the function needs more registers at once than can be spilled")
            })
    }

    fn lay_out(&self, allocated: Allocated) -> Result<Code> {
        let target = &self.properties.target;
        let mut expanded = 0;
        let mut code = layout::lay_out(allocated.allocation.blocks, |placed| {
            expanded += 1;
            let text = &self.lowered.graph.assembly[placed.index as usize];
            assembly::expand(target, text, placed, expanded)
        })?;
        for inst in code
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.insts)
            .filter(|inst| inst.form.is_none())
        {
            pages::choose_paged_form(target, inst).map_err(|refusal| {
                self.error(format!("cannot encode `{}`: {refusal}", inst.op.name()))
            })?;
        }
        Ok(code)
    }

    fn finish(&self, allocated: Allocated) -> Result<(Code, RegisterUse)> {
        let (target, timings) = (&self.properties.target, self.timings);
        let mut code = timings.of("lay out", || self.lay_out(allocated))?;
        let kind =
            if self.function.is_kernel() { FunctionKind::Kernel } else { FunctionKind::Callable };
        // A kernel's registers are counted when it is written, and only paging needs them sooner.
        let counts = kind == FunctionKind::Callable || target.has(Op::SSetVgprMsb);
        let registers = if counts { registers_used(&code) } else { RegisterUse::default() };
        let is_paged = registers.vgprs > target.facts().vgprs;
        // Inline assembly may count its own instructions and bytes.
        let polishes = self.properties.optimizes && self.lowered.graph.assembly.is_empty();
        if polishes && !is_paged {
            timings.of("polish", || polish::before_waits(target, &mut code));
        }
        timings.of("waits and hazards", || gfxc_sync::synchronize(target, &mut code, kind));
        if is_paged {
            pages::switch_pages(target, &mut code, kind);
        }
        if polishes {
            timings.of("polish", || polish::add_hints(target, &mut code));
        }
        Ok((code, registers))
    }
}
