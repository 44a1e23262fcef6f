//! Places LDS variables.
//!
//! A variable that a called function uses has one address in the whole module, clear of the others
//! that any of its kernels reaches. Each kernel's own variables come after those. Named barriers are
//! placed in the same way, but take numbers instead of memory.

use std::cmp::Reverse;

use gfxc_ir::{
    ConstKind, Definition, Error, Function, Global, Module, NAMED_BARRIER_BYTES, Result, Symbol,
    TypeKind, address_space,
};
use gfxc_targets::{Facts, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::call_graph::{CallGraph, is_emitted};

/// The LDS as one function sees it.
#[derive(Clone, Default)]
pub struct LdsLayout {
    offsets: FxHashMap<Symbol, u32>,
    /// Up to where the memory that is sized at launch begins.
    pub bytes: u32,
    pub has_dynamic: bool,
    pub named_barriers: u32,
}

impl LdsLayout {
    pub fn offset_of(&self, name: Symbol) -> Option<u32> {
        self.offsets.get(&name).copied()
    }
}

struct Placer<'a> {
    module: &'a Module,
    facts: &'static Facts,
    /// By function.
    layouts: Vec<LdsLayout>,
}

/// One layout for each of the module's functions.
pub fn lay_out(module: &Module, calls: &CallGraph, target: &Target) -> Result<Vec<LdsLayout>> {
    let has_variables = module.globals.iter().any(|it| it.address_space == address_space::LOCAL);
    let own = |function: &Function| match module.attribute(function, "amdgpu-lds-size") {
        Some(attribute) => Err(Error::new(
            attribute.offset,
            "IR whose LDS has already been laid out is not supported",
        )),
        None if has_variables => Ok(used_variables(module, function)),
        None => Ok(Vec::new()),
    };
    let own: Vec<Vec<&Global>> = module.functions.iter().map(own).collect::<Result<_>>()?;
    let layouts = vec![LdsLayout::default(); own.len()];
    let mut placer = Placer { module, facts: target.facts(), layouts };

    // The variables of called functions, each with the functions whose layouts hold it.
    let mut shared: FxHashMap<Symbol, (&Global, Vec<usize>)> = FxHashMap::default();
    for (index, _) in module.functions.iter().enumerate().filter(|it| !it.1.is_kernel()) {
        for &global in &own[index] {
            shared.entry(global.name).or_insert((global, Vec::new())).1.push(index);
        }
    }
    let kernels = || (0..own.len()).filter(|&index| module.functions[index].is_kernel());
    let mut marks = calls.blank_marks();
    let is_any_shared = !shared.is_empty();
    for kernel in kernels().filter(|_| is_any_shared) {
        calls.walk(kernel as u32, (&mut marks, kernel as u32), |reached| {
            for global in &own[reached as usize] {
                if let Some((_, holders)) = shared.get_mut(&global.name) {
                    holders.extend((holders.last() != Some(&kernel)).then_some(kernel));
                }
            }
        });
    }
    let (dynamic, mut fixed): (Vec<_>, Vec<_>) =
        shared.into_values().partition(|(global, _)| placer.is_dynamic(global));
    fixed.sort_by_key(|(global, _)| placer.rank(global));
    for (global, holders) in &fixed {
        placer.place(global, holders)?;
    }
    for kernel in kernels() {
        let mut variables = own[kernel].clone();
        variables.retain(|global| !placer.is_dynamic(global));
        variables.sort_by_key(|global| placer.rank(global));
        for global in variables {
            if placer.layouts[kernel].offset_of(global.name).is_none() {
                placer.place(global, &[kernel])?;
            }
        }
    }

    // Every dynamic array that a kernel reaches starts at one place, which the strictest aligns.
    let mut holders: Vec<usize> = dynamic.iter().flat_map(|it| it.1.iter().copied()).collect();
    holders.sort_unstable();
    holders.dedup();
    let in_holders = holders.iter().flat_map(|&holder| &own[holder]).copied();
    placer.place_dynamic(in_holders.collect(), &holders)?;
    for kernel in kernels().filter(|kernel| holders.binary_search(kernel).is_err()) {
        placer.place_dynamic(own[kernel].clone(), &[kernel])?;
    }
    Ok(placer.layouts)
}

impl Placer<'_> {
    fn alignment(&self, global: &Global) -> u64 {
        global.align.map_or(self.module.types.align(global.ty), |align| align.bytes())
    }

    fn is_dynamic(&self, global: &Global) -> bool {
        self.module.types.size(global.ty) == 0
    }

    fn rank(&self, global: &Global) -> impl Ord + use<> {
        (Reverse(self.alignment(global)), global.offset)
    }

    fn place_dynamic(&mut self, mut variables: Vec<&Global>, holders: &[usize]) -> Result<()> {
        variables.retain(|global| self.is_dynamic(global));
        variables.sort_by_key(|global| self.rank(global));
        variables.dedup_by_key(|global| global.name);
        variables.into_iter().try_for_each(|global| self.place(global, holders))
    }

    fn holds_barriers(&self, global: &Global) -> bool {
        let types = &self.module.types;
        let mut firsts = std::iter::successors(Some(global.ty), |&ty| Some(types.member(ty, 0)?.0));
        firsts.any(|ty| types[ty] == TypeKind::NamedBarrier)
    }

    /// A barrier's address is its number times its size.
    fn number_barriers(&mut self, global: &Global, holders: &[usize]) -> Result<()> {
        let taken =
            holders.iter().map(|&holder| self.layouts[holder].named_barriers).max().unwrap_or(0);
        let total =
            u64::from(taken) + self.module.types.size(global.ty).div_ceil(NAMED_BARRIER_BYTES);
        let Facts { name, named_barriers, .. } = *self.facts;
        if total > named_barriers.into() {
            let message =
                format!("the kernel needs {total} named barriers, but {name} has {named_barriers}");
            return Err(Error::new(global.offset, message));
        }
        for &holder in holders {
            let layout = &mut self.layouts[holder];
            layout.offsets.insert(global.name, (taken + 1) * NAMED_BARRIER_BYTES as u32);
            layout.named_barriers = total as u32;
        }
        Ok(())
    }

    /// Puts it after all that the holders have so far.
    fn place(&mut self, global: &Global, holders: &[usize]) -> Result<()> {
        let contents = global.initializer.map(|constant| &self.module.constants[constant].kind);
        if !matches!(contents, None | Some(ConstKind::Undef | ConstKind::Poison)) {
            return Err(Error::new(global.offset, "an LDS variable cannot have an initialiser"));
        }
        if self.holds_barriers(global) {
            return self.number_barriers(global, holders);
        }
        let taken = holders.iter().map(|&holder| self.layouts[holder].bytes).max().unwrap_or(0);
        let start = u64::from(taken).next_multiple_of(self.alignment(global));
        let end = start + self.module.types.size(global.ty);
        if end > self.facts.lds_bytes.into() {
            let message = format!(
                "the kernel's LDS variables exceed the limit of {} bytes",
                self.facts.lds_bytes
            );
            return Err(Error::new(global.offset, message));
        }
        for &holder in holders {
            let layout = &mut self.layouts[holder];
            layout.offsets.insert(global.name, start as u32);
            layout.bytes = end as u32;
            layout.has_dynamic |= start == end;
        }
        Ok(())
    }
}

fn used_variables<'m>(module: &'m Module, function: &Function) -> Vec<&'m Global> {
    let blocks = if is_emitted(function) { &function.blocks[..] } else { &[] };
    let operands = blocks.iter().flatten().flat_map(|&id| function.operands(id));
    let may_hold_address = |constant: &gfxc_ir::Const| {
        let kind = &module.constants[*constant].kind;
        matches!(kind, ConstKind::Address(_)) || !kind.parts().is_empty()
    };
    let mut pending: Vec<_> =
        operands.filter_map(|operand| operand.as_const()).filter(may_hold_address).collect();
    let (mut seen, mut variables) = (FxHashSet::default(), Vec::new());
    while let Some(constant) = pending.pop() {
        let kind = &module.constants[constant].kind;
        if !seen.insert(constant) {
            continue;
        }
        pending.extend(kind.parts().iter().copied().filter(may_hold_address));
        if let ConstKind::Address(name) = kind
            && let Some(Definition::Global(index)) = module.definition(*name)
        {
            variables.extend(
                Some(&module.globals[index as usize])
                    .filter(|it| it.address_space == address_space::LOCAL),
            );
        }
    }
    variables
}
