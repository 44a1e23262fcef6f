//! Compiles a module's functions: callees first, since a caller passes only what they need.

use std::cmp::Reverse;

use gfxc_ir::{Error, Module, Result, Symbol};
use gfxc_mc::object::{self, Definition};
use gfxc_targets::select::Intrinsic;
use gfxc_targets::{RegisterUse, Target};

use crate::call_graph::{CallGraph, Usages, is_emitted};
use crate::function::{self, Surroundings};
use crate::properties::Properties;
use crate::symbols::{SymbolTable, object_symbol};
use crate::{Options, lds, parallel};

pub fn compile(module: &Module, target: &Target, options: &Options) -> Result<object::Module> {
    let (symbols, data) = SymbolTable::of(module)?;
    let names = (0..module.symbols.count()).map(|index| &module.symbols[Symbol::new(index)]);
    let intrinsics: Vec<_> =
        names.map(|name| name.starts_with("llvm.").then(|| Intrinsic::called(name))?).collect();
    let calls = CallGraph::of(module);
    let properties = properties(module, &calls, target, options)?;
    let layouts = lds::lay_out(module, &calls, target)?;
    let mut usages = Usages(vec![None; module.functions.len()]);
    let mut definitions = vec![Definition::ExternalFunction; module.functions.len()];
    let mut callable_registers = RegisterUse::default();

    // The functions of one batch need nothing of each other.
    let (leaves, callers): (Vec<u32>, Vec<u32>) =
        calls.callees_first().into_iter().partition(|&index| calls.callees(index).is_empty());
    let kernels: Vec<u32> =
        (0..).zip(&module.functions).filter(|it| it.1.is_kernel()).map(|it| it.0).collect();
    for batch in [&leaves[..]].into_iter().chain(callers.chunks(1)).chain([&kernels[..]]) {
        let work = |&index: &u32| module.functions[index as usize].insts.len();
        let results = parallel::map(batch, options.threads, work, |&index| {
            let (lds, timings) = (&layouts[index as usize], options.timings);
            let surroundings = Surroundings {
                module,
                symbols: &symbols,
                intrinsics: &intrinsics,
                lds,
                usages: &usages,
                callable_registers,
                keeps_text: options.keeps_text,
                timings,
            };
            let properties = properties[index as usize].as_ref()?;
            Some(function::compile(&module.functions[index as usize], properties, surroundings))
        });
        for (&index, result) in batch.iter().zip(results) {
            let Some((compiled, usage)) = result.transpose()? else { continue };
            definitions[index as usize] = Definition::Function(compiled);
            if !module.functions[index as usize].is_kernel() {
                usages.0[index as usize] = Some(usage);
                callable_registers = callable_registers.max(usage.registers);
            }
        }
    }
    let functions = module.functions.iter().zip(definitions).map(|(function, definition)| {
        let linkage = (function.linkage, function.visibility);
        object_symbol(module, (function.name, function.offset), linkage, definition)
    });
    let symbols = data.into_iter().chain(functions).collect();
    Ok(object::Module { symbols, ..object::Module::new(*target) })
}

/// By function. Each is made fit for the largest workgroup of any that calls it.
fn properties(
    module: &Module,
    calls: &CallGraph,
    target: &Target,
    options: &Options,
) -> Result<Vec<Option<Properties>>> {
    let own =
        |function| is_emitted(function).then(|| Properties::of(module, function, target, options));
    let mut all: Vec<_> =
        module.functions.iter().map(|it| own(it).transpose()).collect::<Result<_>>()?;
    let summary = |(index, it): (u32, &Option<Properties>)| {
        it.as_ref().map(|it| (Reverse(it.max_workgroup_size), it.target.wave_size(), index))
    };
    let mut roots: Vec<_> = (0..).zip(&all).filter_map(summary).collect();
    roots.sort_unstable();
    let mut marks = calls.blank_marks();
    for &(Reverse(size), _, root) in &roots {
        calls.walk(root, (&mut marks, 0), |reached| {
            if let Some(callee) = all[reached as usize].as_mut().filter(|_| reached != root) {
                (callee.max_workgroup_size, callee.required_workgroup_size) = (size, None);
            }
        });
    }
    for &(_, wave_size, caller) in &roots {
        let differs = |callee: &&u32| {
            let callee = all.get(**callee as usize).and_then(Option::as_ref);
            callee.is_some_and(|callee| callee.target.wave_size() != wave_size)
        };
        if let Some(&callee) = calls.callees(caller).iter().find(differs) {
            let name = module.display_name(module.functions[callee as usize].name);
            let message = format!("this function calls `{name}`, which has another wave size");
            return Err(Error::new(module.functions[caller as usize].offset, message));
        }
    }
    Ok(all)
}
