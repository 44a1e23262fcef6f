//! The bits of a value that are known to be zero.

use gfxc_targets::select::IrOp;

use super::{Graph, Id, Kind, Size};

/// Every bit up to the highest of `bound`.
fn up_to(bound: u64) -> u32 {
    u32::try_from(bound).map_or(u32::MAX, |bound| u32::MAX.unbounded_shr(bound.leading_zeros()))
}

/// Every bit from `lowest` on.
fn from_bit(lowest: u32) -> u32 {
    u32::MAX.unbounded_shl(lowest)
}

impl Graph {
    /// The bits of a value's low dword that may be set. So it is also the most that a dword can be.
    #[inline]
    pub fn ones(&self, id: Id) -> u32 {
        let node = &self[id];
        match node.kind {
            Kind::Constant(bits) => bits as u32,
            _ => node.ones & !from_bit(node.significant_bits.into()),
        }
    }

    /// Records that the low dword of a value has no bits but these.
    pub fn restrict(&mut self, id: Id, ones: u32) {
        let node = &mut self.nodes[id.index()];
        node.ones &= ones;
        if node.size == Size::DWORD {
            node.significant_bits = node.significant_bits.min(32 - ones.leading_zeros() as u8);
        }
    }

    /// Records that a dword is a multiple of `step` and at most `highest`.
    pub fn restrict_to_steps(&mut self, id: Id, step: u32, highest: u32) {
        self.restrict(id, up_to(highest.into()) & from_bit(step.trailing_zeros()));
    }

    /// What [`Graph::ones`] is for the result of an operation.
    pub(super) fn ones_of_result(&self, op: IrOp, operands: &[Id]) -> u32 {
        let ones = |index: usize| self.ones(operands[index]);
        let zeros = |index: usize| ones(index).trailing_zeros();
        let highest = |index: usize| u64::from(ones(index));
        let is_dword = || self[operands[0]].size == Size::DWORD;
        let amount = || Some(self.constant(operands[1])? as u32 % self[operands[0]].size.bits());
        let divisor = || self.constant(operands[1]).filter(|&it| it != 0 && is_dword());
        match op {
            IrOp::And => ones(0) & ones(1),
            IrOp::Or | IrOp::Xor | IrOp::Umin | IrOp::Umax | IrOp::Smin | IrOp::Smax => {
                ones(0) | ones(1)
            }
            IrOp::Add if ones(0) & ones(1) == 0 => ones(0) | ones(1),
            IrOp::Add => up_to(highest(0) + highest(1)) & from_bit(zeros(0).min(zeros(1))),
            IrOp::Sub => from_bit(zeros(0).min(zeros(1))),
            IrOp::Mul => up_to(highest(0) * highest(1)) & from_bit(zeros(0) + zeros(1)),
            IrOp::Udiv => divisor().map_or(u32::MAX, |divisor| up_to(highest(0) / divisor)),
            IrOp::Urem => divisor().map_or(u32::MAX, |divisor| up_to(divisor - 1)),
            IrOp::Shl => amount().map_or(from_bit(zeros(0)), |by| ones(0).unbounded_shl(by)),
            IrOp::Lshr if is_dword() => amount().map_or(up_to(highest(0)), |by| ones(0) >> by),
            IrOp::Select => ones(1) | ones(2),
            IrOp::Pack => ones(0) & 0xffff | ones(1) << 16,
            IrOp::FirstLane | IrOp::PreferScalar => ones(0),
            _ => u32::MAX,
        }
    }
}
