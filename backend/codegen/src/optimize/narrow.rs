//! Lets a load of under a dword extend its own sign, and a store take the high half of a register.

use gfxc_targets::select::{IrOp, Transfer, ValueType};

use super::Editor;
use crate::graph::{Id, Kind, Layout};

/// Needs true counts of uses, and returns whether it changed anything.
pub fn run(editor: &mut Editor) -> bool {
    let mut changed = false;
    editor.change_blocks(|editor, block| {
        for position in 0..editor.graph[block].nodes.len() {
            let id = editor.graph[block].nodes[position];
            let change = match editor.graph[id].kind {
                Kind::Access(_) => editor.store_from_half(id),
                Kind::Operation(IrOp::Ashr, ValueType::I32) => editor.load_with_sign(id),
                _ => None,
            };
            changed |= change.is_some();
        }
    });
    changed
}

impl Editor<'_> {
    fn narrow_transfer(&self, id: Id) -> Option<(usize, &'static Transfer)> {
        let Kind::Access(index) = self.graph[id].kind else { return None };
        let access = &self.graph.accesses[index as usize];
        let is_plain = !access.is_ordered && matches!(access.layout, Layout::Plain);
        let transfer = self.target.transfer_of(access.op).filter(|it| is_plain && it.bytes < 4)?;
        Some((index as usize, transfer))
    }

    fn store_from_half(&mut self, id: Id) -> Option<()> {
        let (index, transfer) = self.narrow_transfer(id)?;
        let access = &self.graph.accesses[index];
        let high_store = transfer
            .high_store
            .filter(|&op| Some(access.op) == transfer.store && self.target.has(op))?;
        let (whole, is_high) = self.graph.half_of(*self.graph.operands(id).last()?);
        let data = self.graph.operands_mut(id).last_mut().filter(|data| **data != whole)?;
        *data = whole;
        if is_high {
            self.graph.accesses[index].op = high_store;
        }
        Some(())
    }

    fn load_with_sign(&mut self, id: Id) -> Option<()> {
        let graph = &*self.graph;
        let &[raised, amount] = graph.operands(id) else { return None };
        let [load, same_amount, ..] = graph.operands_if(raised, IrOp::Shl, ValueType::I32)?;
        let (index, transfer) = self.narrow_transfer(load)?;
        let spare_bits = Some(32 - 8 * u64::from(transfer.bytes));
        let extends = [amount, same_amount].map(|it| graph.constant(it)) == [spare_bits; 2];
        let is_only_use = graph.is_used_once(load)
            && graph.is_used_once(raised)
            && graph.accesses[index].scalar_op.is_none();
        let signed_load =
            transfer.signed_load.filter(|&op| extends && is_only_use && self.target.has(op))?;
        self.graph.accesses[index].op = signed_load;
        self.graph.nodes[load.index()].significant_bits = 32;
        self.graph.replace(id, Kind::Extract(0), &[load]);
        Some(())
    }
}
