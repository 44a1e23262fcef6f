//! Joins pairs of float operations into packed ones.
//!
//! A packed instruction takes each source from a container: a register that holds two `f16`, or two
//! registers that hold two `f32`. So two like operations whose operands lie in the same containers
//! become one, with nothing moved. Its result is a container in turn, and packing spreads from
//! loads and parameters along the arithmetic. The pair cannot depend on each other, since all that
//! the second needs is there when the first is computed.

use gfxc_ir::Block;
use gfxc_targets::isa::Op;
use gfxc_targets::select::{IrOp, ValueType};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Editor, Place};
use crate::graph::{Id, Kind, Size};
use crate::uniformity::Level;

/// How far apart two operations may be, since the second's result is held from the first on.
const REACH: u32 = 512;
/// How many uses make it worth copying an `f32` into both halves of a container.
const USES_FOR_A_COPY: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Container {
    /// The halves of this dword.
    Halves(Id),
    /// Two dwords of a node, from this even index.
    Dwords(Id, u8),
    /// Two parameters that are read together.
    Joined(Id, Id),
    /// Any parameter of this block that is not joined yet.
    Parameters(Block),
    /// An `f32` that serves both operations.
    Shared(Id),
}

#[derive(Clone, Copy)]
struct Operand {
    value: Id,
    container: Container,
    is_second: bool,
    is_negated: bool,
}

type Operands = SmallVec<[Operand; 3]>;
type Key = (IrOp, ValueType, [Option<Container>; 3]);

#[derive(Default)]
struct Packer {
    /// The operations of this block that have no partner yet.
    waiting: FxHashMap<Key, (Place, Operands)>,
    /// By parameter.
    joined: FxHashMap<Id, (Id, Id)>,
    /// The nodes made in this block for containers of `f32`, with the position that they are before.
    made: FxHashMap<Container, (u32, Id)>,
}

pub fn run(editor: &mut Editor) {
    let mut packer = Packer::default();
    let packs_f32 = editor.target.has(Op::VPkFmaF32);
    let mut depths = vec![0u32; editor.graph.nodes.len()];
    let (mut operations, mut packs) = (Vec::new(), Vec::new());
    editor.change_blocks(|editor, block| {
        let graph = &*editor.graph;
        for (position, &id) in (0..).zip(&graph[block].nodes) {
            let Kind::Operation(op, ty) = graph[id].kind else { continue };
            let has_packed_form = match op {
                IrOp::Fadd | IrOp::Fmul | IrOp::Fma | IrOp::Fneg => {
                    ty == ValueType::F16 || (ty == ValueType::F32 && packs_f32)
                }
                IrOp::Fmin | IrOp::Fmax => ty == ValueType::F16,
                _ => false,
            };
            if has_packed_form && editor.level(id) == Level::Divergent {
                let deepest = graph
                    .operands(id)
                    .iter()
                    .filter_map(|operand| depths.get(operand.index()))
                    .max();
                depths[id.index()] = deepest.map_or(0, |depth| depth + 1);
                operations.extend((op != IrOp::Fneg).then_some((
                    depths[id.index()],
                    Place { position, id },
                    op,
                    ty,
                )));
            } else if op == IrOp::Pack {
                packs.push(id);
            }
        }
        // Operations are offered only when those that they depend on have had their chance.
        operations.sort_by_key(|operation| operation.0);
        if !operations.is_empty() {
            operations.drain(..).for_each(|(_, place, op, ty)| packer.offer(editor, place, op, ty));
            (packer.waiting, packer.made) = Default::default();
        }
        packs.drain(..).for_each(|id| rejoin(editor, id));
    });
}

/// Drops a `pack` of the two halves of one dword.
fn rejoin(editor: &mut Editor, id: Id) {
    let [low, high] = [0, 1].map(|index| editor.graph.half_of(editor.graph.operands(id)[index]));
    if low == (high.0, false) && high.1 && editor.level(low.0) == editor.level(id) {
        editor.graph.replace(id, Kind::Extract(0), &[low.0]);
    }
}

impl Packer {
    fn operand(&self, editor: &Editor, ty: ValueType, mut value: Id) -> Option<Operand> {
        let graph = &*editor.graph;
        let negated = graph.operands_if(value, IrOp::Fneg, ty);
        value = negated.map_or(value, |[inner, ..]| inner);
        let (container, is_second) = match (graph[value].kind, graph.operands(value)) {
            (Kind::Operation(IrOp::Fabs, _), _) => return None,
            _ if ty == ValueType::F16 => {
                let (whole, is_high) = graph.half_of(value);
                (Container::Halves(whole), is_high)
            }
            _ if editor.level(value) == Level::Scalar => (Container::Shared(value), false),
            (Kind::Extract(index), &[whole])
                if 32 * u32::from(index | 1) < graph[whole].size.bits() =>
            {
                (Container::Dwords(whole, index & !1), index & 1 == 1)
            }
            (Kind::Parameter, _) if graph.use_counts[value.index()] < USES_FOR_A_COPY => {
                match self.joined.get(&value) {
                    Some(&(first, second)) => (Container::Joined(first, second), value == second),
                    None => (Container::Parameters(graph[value].block), false),
                }
            }
            _ if graph.use_counts.get(value.index()) >= Some(&USES_FOR_A_COPY) => {
                (Container::Shared(value), false)
            }
            _ => return None,
        };
        Some(Operand { value, container, is_second, is_negated: negated.is_some() })
    }

    fn offer(&mut self, editor: &mut Editor, place: Place, op: IrOp, ty: ValueType) {
        let operands = editor.graph.operands(place.id).iter();
        let Some(operands) =
            operands.map(|&value| self.operand(editor, ty, value)).collect::<Option<Operands>>()
        else {
            return;
        };
        let key = (op, ty, std::array::from_fn(|index| operands.get(index).map(|it| it.container)));
        match self.waiting.remove(&key) {
            Some(earlier)
                if place.position.abs_diff(earlier.0.position) <= REACH
                    && self.can_join(&earlier.1, &operands) =>
            {
                self.pack(editor, op, ty, [earlier, (place, operands)]);
            }
            _ => drop(self.waiting.insert(key, (place, operands))),
        }
    }

    /// Each parameter can be joined to one other.
    fn can_join(&self, first: &Operands, second: &Operands) -> bool {
        let mut loose = first
            .iter()
            .zip(second)
            .filter(|(it, _)| matches!(it.container, Container::Parameters(_)));
        loose.next().is_none_or(|(a, b)| {
            a.value != b.value
                && !self.joined.contains_key(&a.value)
                && loose.all(|(c, d)| {
                    [c.value, d.value].iter().all(|it| ![a.value, b.value].contains(it))
                        && c.value != d.value
                        && !self.joined.contains_key(&c.value)
                })
        })
    }

    fn pack(
        &mut self,
        editor: &mut Editor,
        op: IrOp,
        ty: ValueType,
        mut pair: [(Place, Operands); 2],
    ) {
        let place = pair[0].0.min(pair[1].0);
        // Results keep the order of their sources, which is the one that a store will want.
        let mut orders = pair[0].1.iter().zip(&pair[1].1).map(|(a, b)| (a.is_second, b.is_second));
        if orders.rfind(|(a, b)| a != b) == Some((true, false)) {
            pair.swap(0, 1);
        }
        let [(low, low_operands), (high, high_operands)] = pair;
        let (mut operands, mut choices) = (SmallVec::<[Id; 4]>::new(), 0);
        for (index, (mut a, mut b)) in low_operands.into_iter().zip(high_operands).enumerate() {
            if let Container::Parameters(_) = a.container {
                self.joined.extend([a.value, b.value].map(|it| (it, (a.value, b.value))));
                (a.container, b.is_second) = (Container::Joined(a.value, b.value), true);
            }
            operands.push(self.node_for(editor, place, a.container));
            for (field, is_set) in
                [a.is_second, b.is_second, a.is_negated, b.is_negated].into_iter().enumerate()
            {
                choices |= u32::from(is_set) << (3 * field + index);
            }
        }
        operands.push(editor.constant(choices));
        let packed = match op {
            IrOp::Fadd => IrOp::PackedAdd,
            IrOp::Fmul => IrOp::PackedMul,
            IrOp::Fmin => IrOp::PackedMin,
            IrOp::Fmax => IrOp::PackedMax,
            _ => IrOp::PackedFma,
        };
        let wide = if ty == ValueType::F16 { ValueType::I32 } else { ValueType::I64 };
        let result = editor.insert(place, Kind::Operation(packed, wide), Size::of(wide), &operands);
        editor.levels[result.index()] = Level::Divergent;
        editor.graph.replace(low.id, Kind::Extract(0), &[result]);
        if ty == ValueType::F16 {
            editor.replace_by_shift(high.id, result, 16);
        } else {
            editor.graph.replace(high.id, Kind::Extract(1), &[result]);
        }
    }

    /// The container as an operand of a node that goes before `place`.
    fn node_for(&mut self, editor: &mut Editor, place: Place, container: Container) -> Id {
        if let Some(&(position, id)) = self.made.get(&container)
            && position <= place.position
        {
            return id;
        }
        let dwords = match container {
            Container::Halves(whole) => return whole,
            Container::Dwords(whole, _) if editor.graph[whole].size == Size::QWORD => return whole,
            Container::Dwords(whole, first) => [first, first + 1]
                .map(|index| editor.insert(place, Kind::Extract(index), Size::DWORD, &[whole])),
            Container::Joined(first, second) => [first, second],
            Container::Shared(value) if editor.graph.constant(value).is_some() => {
                [value, editor.constant(0)]
            }
            Container::Shared(value) => [
                value,
                editor.insert(
                    place,
                    Kind::Operation(IrOp::Duplicate, ValueType::Void),
                    Size::DWORD,
                    &[value],
                ),
            ],
            Container::Parameters(_) => unreachable!("parameters are joined first"),
        };
        let id = editor.insert(place, Kind::Tuple, Size::QWORD, &dwords);
        self.made.insert(container, (place.position, id));
        id
    }
}
