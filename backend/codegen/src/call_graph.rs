//! Who calls whom, and what a function and all that it calls need from the kernel.

use gfxc_ir::{Callee, Definition, Function, Linkage, Module, Op, Symbol};
use gfxc_targets::{EntryValue, RegisterUse};

use crate::lists::Lists;

/// Its nodes are the module's functions, and one more that stands for code outside the module.
/// Calls through pointers go to that one, and it can call any function that is not a kernel.
pub struct CallGraph {
    callees: Lists<u32>,
    outside: u32,
}

/// A set of [`EntryValue`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EntryValues(u64);

impl EntryValues {
    pub const ALL: EntryValues = EntryValues(u64::MAX);

    pub fn insert(&mut self, value: EntryValue) {
        self.0 |= 1 << value as u32;
    }

    pub fn contains(self, value: EntryValue) -> bool {
        self.0 >> value as u32 & 1 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = EntryValue> {
        EntryValue::ALL.into_iter().filter(move |&value| self.contains(value))
    }
}

/// What a compiled function needs, the functions that it calls included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub inputs: EntryValues,
    pub registers: RegisterUse,
    /// As far as it is known.
    pub stack_bytes: u32,
    pub grows_stack: bool,
    /// It reaches a function that was still to be compiled.
    pub recurses: bool,
    pub calls_outside: bool,
}

impl Usage {
    /// Enough for either.
    pub fn max(self, other: Usage) -> Usage {
        Usage {
            inputs: EntryValues(self.inputs.0 | other.inputs.0),
            registers: self.registers.max(other.registers),
            stack_bytes: self.stack_bytes.max(other.stack_bytes),
            grows_stack: self.grows_stack || other.grows_stack,
            recurses: self.recurses || other.recurses,
            calls_outside: self.calls_outside || other.calls_outside,
        }
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.grows_stack || self.recurses || self.calls_outside
    }

    pub fn uses_stack(&self) -> bool {
        self.stack_bytes > 0 || self.has_dynamic_stack()
    }
}

/// By function: its usage, once it is compiled.
pub struct Usages(pub Vec<Option<Usage>>);

impl Usages {
    /// `None` is a callee that is known only at run time.
    pub fn of(&self, module: &Module, callee: Option<Symbol>) -> Usage {
        let unknown = Usage { inputs: EntryValues::ALL, ..Usage::default() };
        match callee.and_then(|name| final_definition(module, name)) {
            Some(index) => self.0[index as usize].unwrap_or(Usage { recurses: true, ..unknown }),
            None => Usage { calls_outside: true, ..unknown },
        }
    }
}

pub fn is_emitted(function: &Function) -> bool {
    function.is_defined() && function.linkage != Linkage::AvailableExternally
}

/// The function of that name, unless the one that runs may come from another module.
fn final_definition(module: &Module, name: Symbol) -> Option<u32> {
    let Some(Definition::Function(index)) = module.definition(name) else { return None };
    let function = &module.functions[index as usize];
    let is_replaceable = matches!(function.linkage, Linkage::Weak | Linkage::LinkOnce);
    (is_emitted(function) && !is_replaceable).then_some(index)
}

impl CallGraph {
    pub fn of(module: &Module) -> CallGraph {
        let outside = module.functions.len() as u32;
        let mut edges = Vec::new();
        for (caller, function) in (0..).zip(&module.functions).filter(|it| is_emitted(it.1)) {
            edges.extend((!function.is_kernel()).then_some((outside, caller)));
            for &id in function.blocks.iter().flatten() {
                let callee = match function[id].op {
                    Op::Call { callee: Callee::Direct(name), .. } => final_definition(module, name),
                    Op::Call { callee: Callee::Indirect, .. } => None,
                    _ => continue,
                };
                edges.push((caller, callee.unwrap_or(outside)));
            }
        }
        CallGraph { callees: Lists::group(outside as usize + 1, &edges), outside }
    }

    /// The functions that are not kernels, each after those that it calls unless they call it back.
    pub fn callees_first(&self) -> Vec<u32> {
        let mut seen = vec![false; self.outside as usize + 1];
        let (mut order, mut path) = (Vec::new(), vec![(self.outside, 0)]);
        seen[self.outside as usize] = true;
        while let Some((function, next)) = path.pop() {
            let Some(&callee) = self.callees[function].get(next) else {
                order.extend((function != self.outside).then_some(function));
                continue;
            };
            path.push((function, next + 1));
            if !std::mem::replace(&mut seen[callee as usize], true) {
                path.push((callee, 0));
            }
        }
        order
    }

    /// Visits `root` and the functions that it can reach.
    /// `marks` is by node; those that hold `mark` are passed over.
    pub fn walk(&self, root: u32, (marks, mark): (&mut [u32], u32), mut visit: impl FnMut(u32)) {
        let mut pending = vec![root];
        while let Some(function) = pending.pop() {
            if std::mem::replace(&mut marks[function as usize], mark) != mark {
                pending.extend(&self.callees[function]);
                if function != self.outside {
                    visit(function);
                }
            }
        }
    }

    pub fn callees(&self, function: u32) -> &[u32] {
        &self.callees[function]
    }

    /// For [`CallGraph::walk`].
    pub fn blank_marks(&self) -> Vec<u32> {
        vec![u32::MAX; self.outside as usize + 1]
    }
}
