//! The direct calls between defined functions, and the order in which to visit them.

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
        let mut graph = CallGraph {
            calls: module.functions.iter().map(calls_in).collect(),
            bottom_up: Vec::new(),
            is_recursive: vec![false; module.functions.len()],
        };
        graph.find_cycles();
        graph
    }

    /// Tarjan's algorithm, with a stack of its own.
    fn find_cycles(&mut self) {
        const UNSEEN: usize = 0;
        const FINISHED: usize = usize::MAX;
        // By function: the lowest height of `open` that it is known to reach.
        let mut lowest = vec![UNSEEN; self.calls.len()];
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for root in 0..self.calls.len() {
            let mut entering = Some(root).filter(|&root| lowest[root] == UNSEEN);
            loop {
                if let Some(function) = entering.take() {
                    open.push(function);
                    lowest[function] = open.len();
                    path.push((function, open.len(), 0));
                }
                let Some(&mut (function, height, ref mut next)) = path.last_mut() else { break };
                match self.calls[function].get(*next) {
                    Some(&(callee, _)) if lowest[callee] == UNSEEN => entering = Some(callee),
                    Some(&(callee, _)) => {
                        self.is_recursive[function] |= lowest[callee] != FINISHED;
                        lowest[function] = lowest[function].min(lowest[callee]);
                        *next += 1;
                    }
                    None => {
                        path.pop();
                        if lowest[function] == height {
                            for member in open.drain(height - 1..) {
                                lowest[member] = FINISHED;
                                self.bottom_up.push(member);
                            }
                        }
                    }
                }
            }
        }
    }
}
