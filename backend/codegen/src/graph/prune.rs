//! Drops the nodes that nothing with an effect depends on.

use gfxc_ir::Shape;
use gfxc_targets::select::Effect;

use super::{Exit, Graph, Id, Kind, Opaque};

impl Graph {
    pub fn prune(&mut self, shape: &Shape) {
        let mut use_counts = vec![0u8; self.nodes.len()];
        let mut pending: Vec<Id> = Vec::with_capacity(self.nodes.len() / 4);
        let mut note_use = |pending: &mut Vec<Id>, id: Id| {
            let count = &mut use_counts[id.index()];
            if *count == 0 {
                pending.push(id);
            }
            *count = count.saturating_add(1);
        };
        for body in &self.blocks {
            let effects = body.nodes.iter().filter(|&&id| self.has_effect(id));
            effects.for_each(|&id| note_use(&mut pending, id));
            if !matches!(body.exit, Exit::Jump(_)) {
                body.arguments.iter().for_each(|&id| note_use(&mut pending, id));
            }
        }
        while let Some(id) = pending.pop() {
            self.operands(id).iter().for_each(|&operand| note_use(&mut pending, operand));
            if matches!(self[id].kind, Kind::Parameter) {
                let block = self[id].block;
                let position = (id.0 - self[block].parameters.start) as usize;
                for &from in &shape.predecessors[block] {
                    note_use(&mut pending, self[from].arguments[position]);
                }
            }
        }
        let is_live: Vec<bool> = use_counts.iter().map(|&count| count > 0).collect();
        for list in self.blocks.iter_mut().map(|body| &mut body.nodes).chain([&mut self.inputs]) {
            list.retain(|id| is_live[id.index()]);
        }
        (self.is_live, self.use_counts) = (is_live, use_counts);
    }

    fn has_effect(&self, id: Id) -> bool {
        match self[id].kind {
            Kind::Operation(op, _) => op.info().effect == Effect::Ordered,
            Kind::Access(index) => self.accesses[index as usize].essential,
            Kind::Opaque(Opaque::Assembly(index)) => self.assembly[index as usize].has_effects,
            Kind::Sequence(_) | Kind::Opaque(_) => true,
            _ => false,
        }
    }
}
