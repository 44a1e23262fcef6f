//! Runs the generated pattern matcher on the graph.

use gfxc_targets::Target;
use gfxc_targets::isa::RegisterFile;
use gfxc_targets::select::{
    self, Adjust, Effect, IrOp, MAX_IR_OPERANDS, Request, ValueType, Variation,
};

use super::Selector;
use super::emit::Destination;
use super::sources::{Source, What};
use crate::graph::{Id, Kind};
use crate::machine::Bank;
use crate::uniformity::{Level, as_operand};

impl Selector<'_> {
    pub(super) fn operation(&mut self, op: IrOp, ty: ValueType, operands: &[Id]) -> Source {
        let scalar = op.info().variation != Variation::ByLane
            && operands.iter().all(|&id| as_operand(self.graph, self.levels, id) == Level::Scalar);
        select::select(self, op, ty, operands, scalar).unwrap_or_else(|| {
            let (processor, name) = (self.target.processor().name(), op.name());
            self.fail(format!("{processor} has no instruction for `{name}` with these operands"));
            Source::number(0)
        })
    }
}

impl select::Graph for Selector<'_> {
    type Value = Id;

    fn target(&self) -> &Target {
        self.target
    }

    fn operands(&self, id: Id, op: IrOp, ty: ValueType) -> Option<[Id; MAX_IR_OPERANDS]> {
        self.graph.operands_if(id, op, ty)
    }

    fn constant(&self, id: Id) -> Option<u64> {
        self.graph.constant(id)
    }

    fn significant_bits(&self, id: Id) -> u32 {
        self.graph[id].significant_bits.into()
    }

    fn ones(&self, id: Id) -> u32 {
        self.graph.ones(id)
    }

    fn is_plain(&self, id: Id) -> bool {
        let is_absorbed =
            matches!(self.graph[id].kind, Kind::Operation(IrOp::Fneg | IrOp::Fabs, _));
        self.level(id) != Level::Scalar && !is_absorbed
    }

    fn is_spent(&self, id: Id) -> bool {
        let loop_of = |id: Id| self.shape.innermost_loop[self.graph[id].block.index()];
        self.is_plain(id) && self.graph.is_used_once(id) && loop_of(id) == loop_of(self.current)
    }

    fn can_fuse(&self, id: Id) -> bool {
        let node = &self.graph[id];
        let Kind::Operation(op, _) = node.kind else { return true };
        let can_repeat = match op.info().effect {
            Effect::Pure => true,
            // An opaque node in between may have changed which lanes are active.
            Effect::Convergent => !self.graph.has_opaque_nodes,
            Effect::Ordered => false,
        };
        let is_near = node.block == self.graph[self.current].block;
        can_repeat && is_near && self.level(id) != Level::Scalar && self.graph.is_used_once(id)
    }

    fn is_scalar(&self, id: Id) -> bool {
        self.level(id) == Level::Scalar
    }

    fn f32_denormals(&self) -> u8 {
        self.modes.f32_denormals as u8
    }

    fn f64_denormals(&self) -> u8 {
        self.modes.f16_f64_denormals as u8
    }
}

impl select::Selector for Selector<'_> {
    type Source = Source;

    fn value(&self, id: Id) -> Source {
        id.into()
    }

    fn number(&self, bits: u64) -> Source {
        Source::number(bits)
    }

    fn register(&self, file: RegisterFile) -> Source {
        Source::new(What::Special(file))
    }

    fn adjust(&mut self, source: Source, how: Adjust) -> Source {
        match how {
            Adjust::Negate => Source { negate: !source.negate, ..source },
            Adjust::Even => Source { even: true, ..source },
            Adjust::Vector => self.in_bank(source, 1, Bank::Vector).into(),
            Adjust::Lo => self.resolve(source, 2).part(0).into(),
            Adjust::Hi => self.resolve(source, 2).part(1).into(),
        }
    }

    fn pair(&mut self, halves: [Source; 2]) -> Source {
        self.join(halves.into_iter()).into()
    }

    fn set_register(&mut self, register: Source, value: Source) -> Source {
        match register.what {
            What::Special(file) => {
                self.instruction_to(
                    Destination::Special(file),
                    gfxc_targets::isa::Op::SMovB32,
                    &[value],
                );
            }
            _ => self.fail("a pattern can only `set` a special register".to_owned()),
        }
        register
    }

    #[inline]
    fn emit(&mut self, request: Request<Source>) -> [Source; 2] {
        self.emit(request, Destination::Fresh)
    }

    fn select(&mut self, op: IrOp, ty: ValueType, operands: &[Id]) -> Source {
        self.operation(op, ty, operands)
    }
}
