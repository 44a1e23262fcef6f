//! Accesses with a scope: atomics, fences, and the `av` loads and stores.

use gfxc_ir::{
    Flags, Inst, InstId, Ordering, Result, RmwOp, Symbol, Type, TypeKind, Value, address_space,
};
use gfxc_sync::{AccessKind, Semantics, Spaces, SyncScope};
use gfxc_targets::select::{AtomicStep, Intrinsic, IrOp, MemoryPath};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Access, Id};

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
                Semantics::Atomic(ordering, self.scope(&self.module.symbols[access.scope])?)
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
        self.build.sequence(gfxc_sync::fence(&self.properties.target, ordering, scope, spaces));
        Ok(())
    }

    pub(super) fn read_modify_write(
        &mut self,
        id: InstId,
        op: RmwOp,
        access: gfxc_ir::Access,
    ) -> Result<Members> {
        let step = match op {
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
            _ => return Err(self.unsupported(format_args!("`atomicrmw {}`", op.keyword()))),
        };
        Ok(smallvec![self.atomic(id, step, access)?])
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
            self.atomic(id, AtomicStep::CompareExchange, gfxc_ir::Access { ordering, ..access })?;
        let expected = self.function.operands(id)[1];
        let (width, expected) =
            (self.integer(self.type_of(expected), "cmpxchg")?, self.scalar(expected)?);
        Ok(smallvec![old, self.op(IrOp::Eq, width.ty, [old, expected])])
    }

    fn atomic(&mut self, id: InstId, step: AtomicStep, access: gfxc_ir::Access) -> Result<Id> {
        let (inst, operands) = (&self.function[id], self.function.operands(id));
        let (ty, name) = (self.type_of(operands[1]), inst.op.keyword());
        let bytes = self.module.types.store_size(ty);
        let semantics = self.semantics(inst, access)?;
        let path =
            self.place(operands[0], bytes, AccessKind::Rmw { returns: true }, semantics)?.path;
        let is_whole = self.module.types.bits(ty) == 8 * bytes
            && self.lanes(ty) == 1
            && access.align.bytes() >= bytes;
        let Some(row) =
            self.properties.target.atomic(path, step, bytes as u32).filter(|_| is_whole)
        else {
            return Err(self.unsupported(format_args!(
                "`{name}` of this size and alignment, in this address space,"
            )));
        };
        let discarding = row.discarding.filter(|_| self.use_counts[id.index()] == 0);
        let kind = AccessKind::Rmw { returns: discarding.is_none() };
        let place = self.place(operands[0], bytes, kind, semantics)?;
        let mut data =
            operands[1..].iter().map(|&value| self.scalar(value)).collect::<Result<Members>>()?;
        let unread = data[0];
        if !row.expected_first {
            data.reverse();
        }
        if path != MemoryPath::Lds {
            let dwords: Members = data.iter().flat_map(|&value| self.build.dwords(value)).collect();
            data = smallvec![self.build.tuple(&dwords)];
        }
        let op = discarding.unwrap_or(row.returning);
        let access = Access {
            path,
            op,
            scalar_op: None,
            offset: place.offset,
            ordering: place.ordering,
            essential: true,
            is_ordered: true,
        };
        data.insert(0, place.address[0]);
        let old =
            self.build.access(access, if discarding.is_some() { 0 } else { bytes as u32 }, &data);
        Ok(if discarding.is_some() { unread } else { old })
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
            AmdgcnAvLoadB32 => (AccessKind::Load, 4),
            AmdgcnAvLoadB64 => (AccessKind::Load, 8),
            AmdgcnAvLoadB128 | AmdgcnGlobalLoadB128 => (AccessKind::Load, 16),
            AmdgcnAvStoreB8 => (AccessKind::Store, 1),
            AmdgcnAvStoreB16 => (AccessKind::Store, 2),
            AmdgcnAvStoreB32 => (AccessKind::Store, 4),
            AmdgcnAvStoreB64 => (AccessKind::Store, 8),
            AmdgcnAvStoreB128 | AmdgcnGlobalStoreB128 => (AccessKind::Store, 16),
            _ => return Ok(None),
        };
        let (types, name) = (&self.module.types, intrinsic.name());
        let (pointer, data, scope) = match (kind, arguments) {
            (AccessKind::Load, &[pointer, scope]) => (pointer, result, scope),
            (AccessKind::Store, &[pointer, data, scope]) if result == Type::VOID => {
                (pointer, self.type_of(data), scope)
            }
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
        let place =
            self.place(pointer, bytes.into(), kind, Semantics::Av(self.scope(scope)?.scope))?;
        match kind {
            AccessKind::Load => self.load_value(result, &place).map(Some),
            _ => self.store_value(arguments[1], &place).map(|()| Some(Members::new())),
        }
    }
}
