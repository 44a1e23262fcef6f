//! Moves the constant part of each address into its access, so that accesses which differ only in
//! that have one base, and no sum is computed only to be dropped. Where the constant is too large
//! for the instruction, its high part is added to the base once for all the accesses nearby.

use gfxc_mc::modifier_range;
use gfxc_targets::isa::Modifier;
use gfxc_targets::select::{IrOp, MemoryPath, ValueType};
use rustc_hash::FxHashMap;

use super::{Editor, Place};
use crate::graph::{Id, Kind, Size};
use crate::uniformity::Level;

/// By base and constant: their sum, in the current block.
type Sums = FxHashMap<(Id, i64), Id>;

pub fn fold(editor: &mut Editor) {
    let zero = editor.constant(0);
    editor.change_blocks(|editor, block| {
        let mut sums = Sums::default();
        for position in 0..editor.graph[block].nodes.len() {
            editor.fold_offset(editor.place(block, position), zero, &mut sums);
        }
    });
}

impl Editor<'_> {
    fn fold_offset(&mut self, place: Place, zero: Id, sums: &mut Sums) -> Option<()> {
        let (index, transfer) = self.graph.plain_transfer(self.target, place.id)?;
        let (access, address) = (&self.graph.accesses[index], self.graph.operands(place.id)[0]);
        let (base, constant) = match (transfer.path, self.graph.constant(address)) {
            (MemoryPath::Lds, Some(bits)) => (zero, bits as i64),
            (MemoryPath::Lds | MemoryPath::Global, _) => self.graph.split_offset(address),
            _ => return None,
        };
        let total = constant.checked_add(access.offset.into())?;
        let scalar_op = access.scalar_op.filter(|_| self.level(address) == Level::Scalar);
        let range = modifier_range(self.target, scalar_op.unwrap_or(access.op), Modifier::Offset)?;
        // Selection folds a small negative offset. The scalar cache ignores the low bits of a base.
        let is_small_negative = (i64::from(*range.start())..0).contains(&total);
        if is_small_negative
            || (scalar_op.is_some() && total % 4 != 0)
            || (total < 0 && transfer.path == MemoryPath::Lds)
        {
            return None;
        }
        let offset = total.rem_euclid(i64::from(*range.end()) + 1);
        let base = self.add_to_base(place, base, total - offset, sums);
        self.graph.accesses[index].offset = offset as u32;
        self.graph.operands_mut(place.id)[0] = base;
        Some(())
    }

    /// Adds to the scalar part of a base that has one.
    fn add_to_base(&mut self, place: Place, base: Id, constant: i64, sums: &mut Sums) -> Id {
        if constant == 0 {
            return base;
        }
        if let Some(&sum) = sums.get(&(base, constant)) {
            return sum;
        }
        let size = self.graph[base].size;
        let operands = match self.graph.operands_if(base, IrOp::Add, ValueType::I64) {
            Some([scalar, lanes, ..])
                if self.level(scalar) == Level::Scalar
                    && self.level(lanes) != Level::Scalar
                    && self.graph[lanes].significant_bits <= 32 =>
            {
                [self.add_to_base(place, scalar, constant, sums), lanes]
            }
            _ => [base, self.wide_constant(size, constant as u64)],
        };
        let ty = if size == Size::QWORD { ValueType::I64 } else { ValueType::I32 };
        let sum = self.insert(place, Kind::Operation(IrOp::Add, ty), size, &operands);
        self.graph.restrict(
            sum,
            u32::MAX.unbounded_shl((self.graph.ones(base) | constant as u32).trailing_zeros()),
        );
        sums.insert((base, constant), sum);
        sum
    }
}
