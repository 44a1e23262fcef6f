//! The direct calls between defined functions, and the order in which to visit them.

use crate::cfg::Cycles;
use crate::*;

/// The index of the function that an instruction calls, if the module defines it.
pub fn defined_callee(module: &Module, inst: &Inst) -> Option<usize> {
    let Op::Call { callee: Callee::Direct(name), .. } = inst.op else { return None };
    let Definition::Function(index) = module.definition(name)? else { return None };
    module.functions[index as usize].is_defined().then_some(index as usize)
}

pub struct CallGraph {
    /// By function: the callee and the offset of each call.
    pub calls: Vec<Vec<(usize, u32)>>,
    /// Every function. Outside a cycle, a callee comes before its callers.
    pub bottom_up: Vec<usize>,
    /// By function: whether it can reach itself.
    pub is_recursive: Vec<bool>,
}

impl CallGraph {
    pub fn of(module: &Module) -> CallGraph {
        let calls_in = |function: &Function| {
            let insts = function.placed().map(|id| &function[id]);
            insts.filter_map(|inst| Some((defined_callee(module, inst)?, inst.offset))).collect()
        };
        let calls: Vec<Vec<_>> = module.functions.iter().map(calls_in).collect();
        let cycles = Cycles::find(calls.len(), |caller, at| Some(calls[caller].get(at)?.0));
        CallGraph { calls, bottom_up: cycles.bottom_up, is_recursive: cycles.is_cyclic }
    }
}
