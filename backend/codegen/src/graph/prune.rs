//! Drops the nodes that nothing with an effect depends on.

use gfxc_ir::Shape;
use gfxc_targets::select::Effect;

use super::{Exit, Graph, Id, Kind, Opaque};

impl Graph {
    pub fn prune(&mut self, shape: &Shape) {
        let mut is_live = vec![false; self.nodes.len()];
        let mut use_counts = vec![0u8; self.nodes.len()];
        let mut pending: Vec<Id> = Vec::new();
        for body in &self.blocks {
            pending.extend(body.nodes.iter().filter(|&&id| self.has_effect(id)));
            if !matches!(body.exit, Exit::Jump(_)) {
                pending.extend(&body.arguments);
            }
        }
        while let Some(id) = pending.pop() {
            use_counts[id.index()] = use_counts[id.index()].saturating_add(1);
            if std::mem::replace(&mut is_live[id.index()], true) {
                continue;
            }
            pending.extend(self.operands(id));
            if self[id].kind == Kind::Parameter {
                let block = self[id].block;
                let position = (id.0 - self[block].parameters.start) as usize;
                pending.extend(
                    shape.predecessors[block].iter().map(|&from| self[from].arguments[position]),
                );
            }
        }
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
