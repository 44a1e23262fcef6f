//! Takes one function through every pass.

use gfxc_ir::{Error, Function, Module, Result};
use gfxc_mc::object::{self, EntryState, Kernel};
use gfxc_mc::{Code, choose_form};
use gfxc_sync::FunctionKind;
use gfxc_targets::{EntryValue, Target};

use crate::allocate::{Allocation, Liveness, OutOfRegisters};
use crate::graph::{Graph, Input, Kind};
use crate::lds::LdsLayout;
use crate::lower::Lowered;
use crate::properties::Properties;
use crate::symbols::SymbolTable;
use crate::uniformity::Uniformity;
use crate::{budget, dead_code, layout, limits, lower, select, uniformity};

pub fn compile(
    module: &Module,
    function: &Function,
    properties: &Properties,
    symbols: &SymbolTable,
) -> Result<object::Function> {
    let target = properties.target;
    let lds = LdsLayout::of(module, function, &target)?;
    let mut lowered = lower::lower(module, function, properties, symbols, &lds)?;
    lowered.graph.prune(&function.shape);
    if properties.optimizes {
        lowered.graph.lift_loads();
    }
    let uniformity = uniformity::analyse(&target, &mut lowered.graph, &function.shape);
    let job = Job { function, properties, lowered: &lowered, uniformity };

    let mut entry = function
        .is_kernel()
        .then(|| entry_state(&target, &lowered.graph, lowered.scratch_bytes > 0));
    let mut allocation = job.allocate(entry.as_ref())?;
    // Spills may need scratch to be set up, which changes the registers that a kernel starts with.
    if allocation.slots[1] > 0 {
        let with_scratch = Some(entry_state(&target, &lowered.graph, true));
        if with_scratch != entry {
            entry = with_scratch;
            allocation = job.allocate(entry.as_ref())?;
        }
    }
    let [sgpr_spills, vgpr_spills] = allocation.slots;
    let code = job.finish(allocation)?;
    let kernel = entry.map(|entry| Kernel {
        hidden_arguments: lowered
            .reads_hidden_arguments
            .then(|| requested_hidden_arguments(module, function, &target, &lds)),
        arguments: lowered.arguments,
        lds_bytes: lds.bytes,
        scratch_bytes: lowered.scratch_bytes.saturating_add(4 * vgpr_spills),
        sgpr_spills,
        vgpr_spills,
        float_modes: properties.modes,
        max_workgroup_size: properties.max_workgroup_size,
        required_workgroup_size: properties.required_workgroup_size,
        uniform_workgroups: properties.uniform_workgroups,
        ..Kernel::new(&target, entry)
    });
    Ok(object::Function { target, code, kernel: kernel.map(Box::new) })
}

/// A kernel gets what its code reads, whatever its attributes say.
fn entry_state(target: &Target, graph: &Graph, uses_scratch: bool) -> EntryState {
    let read = graph.inputs.iter().filter_map(|&id| match graph[id].kind {
        Kind::Input(Input::Entry(value)) => Some(value),
        Kind::Input(Input::KernelArgument(_)) => Some(EntryValue::KernargPtr),
        _ => None,
    });
    let scratch = [EntryValue::FlatScratchBase, EntryValue::ScratchWaveOffset];
    EntryState::new(target, read.chain(scratch.into_iter().filter(|_| uses_scratch)))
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
}

impl Job<'_> {
    fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(self.function.offset, message)
    }

    fn allocate(&self, entry: Option<&EntryState>) -> Result<Allocation> {
        let Properties { ref target, modes, max_workgroup_size, .. } = *self.properties;
        let (graph, shape, uniformity) =
            (&self.lowered.graph, &self.function.shape, &self.uniformity);
        let mut machine =
            select::select(select::Setting { target, modes, graph, shape, uniformity, entry })?;
        dead_code::remove(&mut machine);
        let liveness = Liveness::of(&machine).ok_or_else(|| {
            self.error(format!(
                "over {} values are live into the function's blocks",
                limits::LIVE_VALUES
            ))
        })?;
        match entry {
            Some(_) => budget::allocate_kernel(
                target,
                &machine,
                &liveness,
                max_workgroup_size,
                self.lowered.scratch_bytes,
            )
            .map_err(|OutOfRegisters| {
                self.error("the kernel needs more registers than can be spilled")
            }),
            None => budget::allocate_callable(target, &machine, &liveness, max_workgroup_size)
                .map_err(|OutOfRegisters| {
                    self.error("spilling registers is not supported outside a kernel")
                }),
        }
    }

    fn finish(&self, allocation: Allocation) -> Result<Code> {
        let target = &self.properties.target;
        let mut code = layout::lay_out(allocation.blocks);
        for inst in code
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.insts)
            .filter(|inst| inst.form.is_none())
        {
            choose_form(target, inst).map_err(|refusal| {
                self.error(format!("cannot encode `{}`: {refusal}", inst.op.name()))
            })?;
        }
        let kind =
            if self.function.is_kernel() { FunctionKind::Kernel } else { FunctionKind::Callable };
        gfxc_sync::synchronize(target, &mut code, kind);
        Ok(code)
    }
}
