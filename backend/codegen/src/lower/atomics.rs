//! Accesses with a scope: atomics, fences, and the `av` and cooperative loads and stores.

use gfxc_ir::{
    AtomicReach, AtomicSupport, AtomicUpdate, Flags, Inst, InstId, Ordering, Result, RmwOp, Symbol,
    Type, TypeKind, Types, Value, address_space,
};
use gfxc_sync::{AccessKind, Scope, Semantics, Spaces, SyncScope};
use gfxc_targets::Target;
use gfxc_targets::isa::Role;
use gfxc_targets::select::{Atomic, AtomicStep, Intrinsic, IrOp, MemoryPath};
use smallvec::smallvec;

use super::Lowerer;
use super::memory::Place;
use super::values::Members;
use crate::graph::{Access, Layout, Slot};

fn ordering_of(ordering: Ordering) -> Option<gfxc_sync::Ordering> {
    match ordering {
        Ordering::NotAtomic => None,
        Ordering::Unordered | Ordering::Monotonic => Some(gfxc_sync::Ordering::Monotonic),
        Ordering::Acquire => Some(gfxc_sync::Ordering::Acquire),
        Ordering::Release => Some(gfxc_sync::Ordering::Release),
        Ordering::AcqRel => Some(gfxc_sync::Ordering::AcqRel),
        Ordering::SeqCst => Some(gfxc_sync::Ordering::SeqCst),
    }
}

fn step_of(op: RmwOp) -> Option<AtomicStep> {
    Some(match op {
        RmwOp::Xchg => AtomicStep::Exchange,
        RmwOp::Add => AtomicStep::Add,
        RmwOp::Sub => AtomicStep::Sub,
        RmwOp::And => AtomicStep::And,
        RmwOp::Or => AtomicStep::Or,
        RmwOp::Xor => AtomicStep::Xor,
        RmwOp::Min => AtomicStep::Smin,
        RmwOp::Max => AtomicStep::Smax,
        RmwOp::UMin => AtomicStep::Umin,
        RmwOp::UMax => AtomicStep::Umax,
        RmwOp::UIncWrap => AtomicStep::Increment,
        RmwOp::UDecWrap => AtomicStep::Decrement,
        RmwOp::USubCond => AtomicStep::SubIfFits,
        RmwOp::USubSat => AtomicStep::SubToZero,
        RmwOp::FAdd => AtomicStep::FloatAdd,
        RmwOp::FMin => AtomicStep::FloatMin,
        RmwOp::FMax => AtomicStep::FloatMax,
        RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum => return None,
    })
}

/// The step that does `step` to a value of this type, if any does.
pub fn typed_step(types: &Types, step: AtomicStep, ty: Type) -> Option<AtomicStep> {
    use AtomicStep::*;
    match (step, types.scalar(ty), types.lanes(ty)) {
        (FloatAdd | HalfAdd, Type::HALF, Some(2)) => Some(HalfAdd),
        (FloatAdd | BfloatAdd, Type::BFLOAT, Some(2)) => Some(BfloatAdd),
        (FloatAdd | FloatMin | FloatMax, Type::FLOAT | Type::DOUBLE, None) => Some(step),
        (FloatAdd | FloatMin | FloatMax | HalfAdd | BfloatAdd, ..) => None,
        (Exchange | CompareExchange, ..) | (_, Type::I32 | Type::I64, None) => Some(step),
        _ => None,
    }
}

fn path_to(space: u32) -> Option<MemoryPath> {
    match space {
        address_space::FLAT => Some(MemoryPath::Flat),
        address_space::GLOBAL | address_space::CONSTANT => Some(MemoryPath::Global),
        address_space::LOCAL => Some(MemoryPath::Lds),
        address_space::BUFFER_FAT_POINTER => Some(MemoryPath::Buffer),
        _ => None,
    }
}

pub fn has_atomic(target: &Target, types: &Types, update: AtomicUpdate) -> bool {
    let AtomicUpdate { space, op, ty, is_used } = update;
    let step = step_of(op).and_then(|step| typed_step(types, step, ty));
    step.zip(path_to(space)).is_some_and(|(step, path)| {
        target.atomic(path, step, types.store_size(ty) as u32, is_used).is_some()
    })
}

pub fn atomic_support<'a>(
    target: &Target,
    has_instruction: &'a dyn Fn(&Types, AtomicUpdate) -> bool,
) -> AtomicSupport<'a> {
    let facts = target.facts();
    let reach = match (facts.system_atomics, facts.fine_grained_atomics) {
        (true, _) => AtomicReach::System,
        (_, true) => AtomicReach::Agent,
        _ => AtomicReach::CoarseGrained,
    };
    let (flushes, shares_private) = (facts.atomic_add_flushes, facts.scratch_is_shared);
    AtomicSupport { has_instruction, reach, flushes, shares_private }
}

impl Lowerer<'_> {
    fn scope(&self, name: &str) -> Result<SyncScope> {
        SyncScope::parse(name).ok_or_else(|| {
            let hint = if name == "system" { "; the system scope is the empty string" } else { "" };
            self.error(format!("unknown synchronization scope {name:?}{hint}"))
        })
    }

    pub(super) fn semantics(&self, inst: &Inst, access: gfxc_ir::Access) -> Result<Semantics> {
        Ok(match ordering_of(access.ordering) {
            Some(ordering) => {
                let mut scope = self.scope(&self.module.symbols[access.scope])?;
                // It need only be indivisible: it may see, and leave, what a cache holds.
                if access.ordering == Ordering::Unordered {
                    scope.scope = Scope::Singlethread;
                }
                Semantics::Atomic(ordering, scope)
            }
            None => Semantics::Plain {
                volatile: inst.flags.contains(Flags::VOLATILE),
                nontemporal: inst.flags.contains(Flags::NONTEMPORAL),
            },
        })
    }

    pub(super) fn fence(&mut self, inst: &Inst, ordering: Ordering, scope: Symbol) -> Result<()> {
        let scope = self.scope(&self.module.symbols[scope])?;
        let ordering =
            ordering_of(ordering).ok_or_else(|| self.error("a fence needs an ordering"))?;
        let names = |space| {
            let mut tags = self.module.mmra(inst);
            tags.any(|(prefix, suffix)| {
                matches!(prefix, "amdgpu-synchronize-as" | "amdgpu-as") && suffix == space
            })
        };
        let spaces = Spaces { global: names("global"), lds: names("local") };
        let spaces = if spaces.global || spaces.lds { spaces } else { Spaces::ALL };
        let mut insts = gfxc_sync::fence(&self.properties.target, ordering, scope, spaces);
        if self.leaves_caches_alone(inst) {
            gfxc_sync::drop_cache_control(&mut insts);
        }
        self.build.sequence(insts);
        Ok(())
    }

    pub(super) fn read_modify_write(
        &mut self,
        id: InstId,
        op: RmwOp,
        access: gfxc_ir::Access,
    ) -> Result<Members> {
        let ty = self.function[id].ty;
        let step = step_of(op).and_then(|step| typed_step(&self.module.types, step, ty));
        let step =
            step.ok_or_else(|| self.unsupported_on(&format!("atomicrmw {}", op.keyword()), ty))?;
        self.atomic(id, step, access)
    }

    pub(super) fn compare_exchange(
        &mut self,
        id: InstId,
        on_failure: Ordering,
        access: gfxc_ir::Access,
    ) -> Result<Members> {
        let ordering = match (access.ordering, on_failure) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Monotonic, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (on_success, _) => on_success,
        };
        let old =
            self.atomic(id, AtomicStep::CompareExchange, gfxc_ir::Access { ordering, ..access })?
                [0];
        let expected = self.function.operands(id)[1];
        let (width, expected) =
            (self.integer(self.type_of(expected), "cmpxchg")?, self.scalar(expected)?);
        Ok(smallvec![old, self.op(IrOp::Eq, width.ty, [old, expected])])
    }

    fn atomic(&mut self, id: InstId, step: AtomicStep, access: gfxc_ir::Access) -> Result<Members> {
        let (inst, operands) = (&self.function[id], self.function.operands(id));
        let (ty, name) = (self.type_of(operands[1]), inst.op.keyword());
        let bytes = self.module.types.store_size(ty);
        let is_whole = self.module.types.bits(ty) == 8 * bytes && access.align.bytes() >= bytes;
        let path = self.module.types.address_space(self.type_of(operands[0])).and_then(path_to);
        let is_used = self.use_counts[id.index()] > 0;
        let atomic =
            path.and_then(|path| self.properties.target.atomic(path, step, bytes as u32, is_used));
        let Some(Atomic { op, returns, expected_first }) = atomic.filter(|_| is_whole) else {
            return Err(self.unsupported(format_args!(
                "`{name}` of this size and alignment, in this address space,"
            )));
        };
        let semantics = self.semantics(inst, access)?;
        let mut place = self.place(operands[0], bytes, AccessKind::Rmw { returns }, semantics)?;
        self.obey_cache_tags(inst, &mut place);

        let mut data = Members::new();
        for &value in &operands[1..] {
            let dwords = self.packed(value)?;
            data.insert(if expected_first { data.len() } else { 0 }, self.build.tuple(&dwords));
        }
        let sent: Members = data.iter().flat_map(|&value| self.build.dwords(value)).collect();
        if place.path != MemoryPath::Lds {
            data = smallvec![self.build.tuple(&sent)];
        }
        let mut access = Access {
            path: place.path,
            op,
            scalar_op: None,
            offset: place.offset,
            ordering: place.ordering,
            essential: true,
            is_ordered: true,
            layout: Layout::Plain,
        };
        let mut result_bytes = if returns { bytes as u32 } else { 0 };
        if place.path == MemoryPath::Buffer {
            let slots = [
                Slot::Operand(Role::Rsrc),
                Slot::LaneOffset,
                Slot::WaveOffset,
                Slot::Operand(Role::Data),
            ];
            access.layout = Layout::Slots { slots: slots.into(), asynchronous: false };
            // The old value comes back in the registers of the data.
            result_bytes *= operands.len() as u32 - 1;
        }
        data.insert_from_slice(0, &place.address);
        let old = self.build.access(access, result_bytes, &data);
        let old = if returns { self.build.dwords(old) } else { sent };
        self.unpack(ty, &old)
    }

    /// Whether `!mmra` says that only `av` accesses are being ordered, which need no cache kept up.
    fn leaves_caches_alone(&self, inst: &Inst) -> bool {
        self.module.mmra(inst).any(|tag| tag == ("amdgcn-av", "none"))
    }

    pub(super) fn obey_cache_tags(&self, inst: &Inst, place: &mut Place) {
        let ordering = &mut place.ordering;
        let is_load = matches!(inst.op, gfxc_ir::Op::Load(_));
        if inst.flags.contains(Flags::LAST_USE)
            && is_load
            && !place.is_indivisible
            && place.path != MemoryPath::Lds
        {
            ordering.hint_last_use(&self.properties.target);
        }
        if self.leaves_caches_alone(inst) {
            gfxc_sync::drop_cache_control(&mut ordering.before);
            gfxc_sync::drop_cache_control(&mut ordering.after);
        }
    }

    /// `None` if it is not an `av` intrinsic.
    pub(super) fn scoped_access(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let (kind, bytes) = match intrinsic {
            AmdgcnAvLoadB8 => (AccessKind::Load, 1),
            AmdgcnAvLoadB16 => (AccessKind::Load, 2),
            AmdgcnAvLoadB32 | AmdgcnCooperativeAtomicLoad32x4B => (AccessKind::Load, 4),
            AmdgcnAvLoadB64 | AmdgcnCooperativeAtomicLoad16x8B => (AccessKind::Load, 8),
            AmdgcnAvLoadB128 | AmdgcnGlobalLoadB128 | AmdgcnCooperativeAtomicLoad8x16B => {
                (AccessKind::Load, 16)
            }
            AmdgcnAvStoreB8 => (AccessKind::Store, 1),
            AmdgcnAvStoreB16 => (AccessKind::Store, 2),
            AmdgcnAvStoreB32 | AmdgcnCooperativeAtomicStore32x4B => (AccessKind::Store, 4),
            AmdgcnAvStoreB64 | AmdgcnCooperativeAtomicStore16x8B => (AccessKind::Store, 8),
            AmdgcnAvStoreB128 | AmdgcnGlobalStoreB128 | AmdgcnCooperativeAtomicStore8x16B => {
                (AccessKind::Store, 16)
            }
            _ => return Ok(None),
        };
        let (types, name) = (&self.module.types, intrinsic.name());
        let (pointer, data, rest) = match (kind, arguments) {
            (AccessKind::Load, &[pointer, ref rest @ ..]) => (pointer, result, rest),
            (AccessKind::Store, &[pointer, data, ref rest @ ..]) if result == Type::VOID => {
                (pointer, self.type_of(data), rest)
            }
            _ => return Err(self.wrong_signature(intrinsic)),
        };
        let (ordering, scope) = match (name.contains(".atomic."), rest) {
            (false, &[scope]) => (None, scope),
            (true, &[ordering, scope]) => (Some(self.c_ordering(name, kind, ordering)?), scope),
            _ => return Err(self.wrong_signature(intrinsic)),
        };
        let (expected, spelling) = match bytes {
            ..=4 => (TypeKind::Int(8 * bytes), format!("i{}", 8 * bytes)),
            _ => (
                TypeKind::Vector { element: Type::I32, lanes: bytes / 4 },
                format!("<{} x i32>", bytes / 4),
            ),
        };
        if types[data] != expected {
            return Err(self.error(format!(
                "the data of `{name}` must be `{spelling}`, not `{}`",
                types.display(data)
            )));
        }
        let only_global = matches!(intrinsic, AmdgcnGlobalLoadB128 | AmdgcnGlobalStoreB128);
        match types[self.type_of(pointer)] {
            TypeKind::Pointer(address_space::GLOBAL) => {}
            TypeKind::Pointer(address_space::FLAT) if !only_global => {}
            _ => {
                let spaces = if only_global { "1" } else { "0 or 1" };
                return Err(self
                    .error(format!("the pointer of `{name}` must be in address space {spaces}")));
            }
        }
        let node = self.module.md_of(scope).and_then(|md| self.module.md_node(md));
        let Some(scope) =
            node.filter(|node| node.len() == 1).and_then(|node| self.module.md_string(node[0]))
        else {
            let example = r#"`!{!"agent"}`"#;
            return Err(self.error(format!(
                "the scope of `{name}` must be a node with one string, such as {example}"
            )));
        };
        let scope = self.scope(scope)?;
        let semantics =
            ordering.map_or(Semantics::Av(scope.scope), |it| Semantics::Atomic(it, scope));
        let place = self.place(pointer, bytes.into(), kind, semantics)?;
        match kind {
            AccessKind::Load => self.load_value(result, &place).map(Some),
            _ => self.store_value(arguments[1], &place).map(|()| Some(Members::new())),
        }
    }

    /// An ordering by its number in C's `memory_order`.
    fn c_ordering(
        &self,
        name: &str,
        kind: AccessKind,
        number: Value,
    ) -> Result<gfxc_sync::Ordering> {
        match (self.module.int_of(number), kind) {
            (Some(0), _) => Ok(gfxc_sync::Ordering::Monotonic),
            (Some(1 | 2), AccessKind::Load) => Ok(gfxc_sync::Ordering::Acquire),
            (Some(3), AccessKind::Store) => Ok(gfxc_sync::Ordering::Release),
            (Some(5), _) => Ok(gfxc_sync::Ordering::SeqCst),
            _ => {
                Err(self
                    .error(format!("the ordering of `{name}` must be a constant that suits it")))
            }
        }
    }
}
