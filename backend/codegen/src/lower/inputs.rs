//! The intrinsics that read what a kernel is launched with, or a register by its name.

use gfxc_ir::{Result, Type, TypeKind, Value, address_space};
use gfxc_mc::object::hidden_arguments_offset;
use gfxc_targets::EntryValue;
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Id, Input, Size};

const WORKITEM_IDS: [EntryValue; 3] =
    [EntryValue::WorkitemIdX, EntryValue::WorkitemIdY, EntryValue::WorkitemIdZ];

/// For each dimension: the id, the position in a cluster, and the highest such position.
const WORKGROUP_IDS: [[EntryValue; 3]; 3] = [
    [EntryValue::WorkgroupIdX, EntryValue::ClusterPositionX, EntryValue::ClusterMaxX],
    [EntryValue::WorkgroupIdY, EntryValue::ClusterPositionY, EntryValue::ClusterMaxY],
    [EntryValue::WorkgroupIdZ, EntryValue::ClusterPositionZ, EntryValue::ClusterMaxZ],
];

impl Lowerer<'_> {
    /// `None` if it is not one of them.
    pub(super) fn launch_value(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        has_arguments: bool,
    ) -> Result<Option<Id>> {
        use Intrinsic::*;
        let (int, pointer) = (TypeKind::Int(32), TypeKind::Pointer(address_space::CONSTANT));
        let (value, expected) = match intrinsic {
            AmdgcnWorkitemIdX => (self.workitem_id(0), int),
            AmdgcnWorkitemIdY => (self.workitem_id(1), int),
            AmdgcnWorkitemIdZ => (self.workitem_id(2), int),
            AmdgcnWorkgroupIdX => (self.workgroup_id(0), int),
            AmdgcnWorkgroupIdY => (self.workgroup_id(1), int),
            AmdgcnWorkgroupIdZ => (self.workgroup_id(2), int),
            AmdgcnClusterIdX => (self.entry_value(WORKGROUP_IDS[0][0]), int),
            AmdgcnClusterIdY => (self.entry_value(WORKGROUP_IDS[1][0]), int),
            AmdgcnClusterIdZ => (self.entry_value(WORKGROUP_IDS[2][0]), int),
            AmdgcnClusterWorkgroupIdX => (self.entry_value(WORKGROUP_IDS[0][1]), int),
            AmdgcnClusterWorkgroupIdY => (self.entry_value(WORKGROUP_IDS[1][1]), int),
            AmdgcnClusterWorkgroupIdZ => (self.entry_value(WORKGROUP_IDS[2][1]), int),
            AmdgcnClusterWorkgroupMaxIdX => (self.entry_value(WORKGROUP_IDS[0][2]), int),
            AmdgcnClusterWorkgroupMaxIdY => (self.entry_value(WORKGROUP_IDS[1][2]), int),
            AmdgcnClusterWorkgroupMaxIdZ => (self.entry_value(WORKGROUP_IDS[2][2]), int),
            AmdgcnClusterWorkgroupMaxFlatId => (self.last_in_cluster(), int),
            AmdgcnGroupstaticsize if self.function.is_kernel() => {
                (self.build.dword(self.lds.bytes), int)
            }
            AmdgcnGroupstaticsize => {
                return Err(self.unsupported("`llvm.amdgcn.groupstaticsize` outside a kernel"));
            }
            AmdgcnWaveId => (self.entry_value(EntryValue::WaveId), int),
            AmdgcnWavefrontsize => (self.build.dword(self.properties.target.wave_size()), int),
            AmdgcnDispatchId => (self.entry_value(EntryValue::DispatchId), TypeKind::Int(64)),
            AmdgcnDispatchPtr => (self.entry_value(EntryValue::DispatchPtr), pointer),
            AmdgcnQueuePtr => (self.entry_value(EntryValue::QueuePtr), pointer),
            AmdgcnKernargSegmentPtr if self.function.is_kernel() => {
                (self.entry_value(EntryValue::KernargPtr), pointer)
            }
            AmdgcnKernargSegmentPtr => (self.build.constant(Size::QWORD, 0), pointer),
            AmdgcnImplicitargPtr => {
                self.reads_hidden_arguments = true;
                // A called function has no explicit kernel arguments, and is given this address.
                let offset = hidden_arguments_offset(&self.properties.target, &self.arguments);
                (self.kernel_argument_address(offset), pointer)
            }
            _ => return Ok(None),
        };
        if has_arguments || self.module.types[result] != expected {
            return Err(self.wrong_signature(intrinsic));
        }
        Ok(Some(value))
    }

    pub(super) fn kernel_argument_address(&mut self, offset: u64) -> Id {
        let segment = self.entry_value(EntryValue::KernargPtr);
        self.op_with(IrOp::Add, ValueType::I64, segment, offset)
    }

    pub(super) fn entry_value(&mut self, value: EntryValue) -> Id {
        let row =
            self.properties.target.facts().kernel_inputs.iter().find(|row| row.value == value);
        let (dwords, width) = row.map_or((1, 32), |row| (row.dwords, row.width));
        let id = self.build.input(Input::Entry(value), Size::Dwords(dwords as u8), width * dwords);
        if matches!(value, EntryValue::KernargPtr | EntryValue::DispatchPtr) {
            // Both are read in whole dwords.
            self.build.graph.restrict(id, !3);
        }
        id
    }

    pub(super) fn workitem_id(&mut self, dimension: usize) -> Id {
        let required = self.properties.required_workgroup_size;
        let highest =
            required.map_or(self.properties.max_workgroup_size, |sizes| sizes[dimension]) - 1;
        match highest.checked_ilog2() {
            Some(top) => {
                self.build.input(Input::Entry(WORKITEM_IDS[dimension]), Size::DWORD, top + 1)
            }
            None => self.build.dword(0),
        }
    }

    fn last_in_cluster(&mut self) -> Id {
        let mut count = self.build.dword(1);
        for [_, _, highest] in WORKGROUP_IDS {
            let highest = self.entry_value(highest);
            let size = self.op_with(IrOp::Add, ValueType::I32, highest, 1);
            count = self.op(IrOp::Mul, ValueType::I32, [count, size]);
        }
        self.op_with(IrOp::Sub, ValueType::I32, count, 1)
    }

    fn workgroup_id(&mut self, dimension: usize) -> Id {
        let facts = self.properties.target.facts();
        if !facts.clusters || !self.properties.may_be_clustered {
            return self.entry_value(WORKGROUP_IDS[dimension][0]);
        }
        let [id, position, highest] = WORKGROUP_IDS[dimension].map(|value| self.entry_value(value));
        let size = self.op_with(IrOp::Add, ValueType::I32, highest, 1);
        let first = self.op(IrOp::Mul, ValueType::I32, [id, size]);
        let in_cluster = self.op(IrOp::Add, ValueType::I32, [first, position]);
        let register = self.build.dword(facts.cluster_test_hwreg);
        let state = self.op(IrOp::WaveConstant, ValueType::Void, [register]);
        let is_alone = self.op_with(IrOp::Eq, ValueType::I32, state, 0);
        self.choose(is_alone, id, in_cluster)
    }

    /// `None` if the signature is wrong.
    pub(super) fn read_register(&mut self, result: Type, name: Value) -> Result<Option<Members>> {
        let module = self.module;
        let name =
            module.md_of(name).and_then(|md| module.md_string(*module.md_node(md)?.first()?));
        let all = self.build.constant(Size::Mask, 1);
        let active = self.op(IrOp::Ballot, ValueType::I64, [all]);
        Ok(match (name, result) {
            (Some("exec"), Type::I64) => Some(smallvec![active]),
            (Some("exec_lo"), Type::I32) => Some(smallvec![self.build.extract(active, 0)]),
            (Some("exec_hi"), Type::I32) => Some(smallvec![self.build.extract(active, 1)]),
            (Some("exec" | "exec_lo" | "exec_hi") | None, _) => None,
            (Some(name), _) => {
                return Err(self.unsupported(format_args!("reading the register `{name}`")));
            }
        })
    }
}
