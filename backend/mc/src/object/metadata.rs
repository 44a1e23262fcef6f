//! The metadata that tells the runtime about each kernel of a compiled module.

use std::borrow::Cow;

use super::kernel::Launch;
use super::plan::Plan;
use super::{Argument, ArgumentKind, DESCRIPTOR_SUFFIX, Node};

/// The same in code object versions 5 and 6.
const METADATA_VERSION: [u32; 2] = [1, 2];

fn int<'a>(value: impl Into<u64>) -> Option<Node<'a>> {
    Some(Node::Int(value.into().into()))
}

fn text<'a>(value: impl Into<Cow<'a, str>>) -> Option<Node<'a>> {
    Some(Node::Text(value.into()))
}

fn ints<'a>(values: &[u32]) -> Option<Node<'a>> {
    Some(Node::List(values.iter().filter_map(|&value| int(value)).collect()))
}

fn map<'a, const N: usize>(entries: [(&'static str, Option<Node<'a>>); N]) -> Node<'a> {
    debug_assert!(entries.is_sorted_by_key(|entry| entry.0));
    let mut present = Vec::with_capacity(N);
    for (key, value) in entries {
        present.extend(value.map(|value| (key.into(), value)));
    }
    Node::Map(present)
}

pub(super) fn describe<'a>(plan: &Plan<'a>) -> Node<'a> {
    let kernels = plan.kernels().map(|(function, launch)| kernel(&function.symbol.name, launch));
    map([
        ("amdhsa.kernels", Some(Node::List(kernels.collect()))),
        ("amdhsa.target", text(plan.target_name())),
        ("amdhsa.version", ints(&METADATA_VERSION)),
    ])
}

fn kernel<'a>(name: &'a str, launch: &Launch<'a>) -> Node<'a> {
    let (target, kernel, used) = (&launch.target, launch.kernel, &launch.registers);
    let facts = target.facts();
    let hidden = launch.hidden_arguments().map(|(offset, row)| {
        map([(".offset", int(offset)), (".size", int(row.bytes)), (".value_kind", text(row.kind))])
    });
    let arguments = kernel.arguments.iter().map(argument).chain(hidden).collect();
    map([
        (".agpr_count", int(used.agprs).filter(|_| facts.agprs > 0)),
        (".args", Some(Node::List(arguments))),
        (".cluster_dims", kernel.cluster_size.and_then(|size| ints(&size))),
        (".group_segment_fixed_size", int(kernel.lds_bytes)),
        (".kernarg_segment_align", int(launch.kernarg_alignment())),
        (".kernarg_segment_size", int(launch.kernarg_bytes)),
        (".max_flat_workgroup_size", int(kernel.max_workgroup_size)),
        (".name", text(name)),
        (".private_segment_fixed_size", int(kernel.scratch_bytes)),
        (".reqd_workgroup_size", kernel.required_workgroup_size.and_then(|size| ints(&size))),
        (".sgpr_count", int(target.total_sgprs(used))),
        (".sgpr_spill_count", int(kernel.sgpr_spills)),
        (".symbol", text(format!("{name}{DESCRIPTOR_SUFFIX}"))),
        (".uniform_work_group_size", int(true).filter(|_| kernel.uniform_workgroups)),
        (".uses_dynamic_stack", Some(Node::Bool(kernel.dynamic_stack))),
        (".vgpr_count", int(target.total_vgprs(used))),
        (".vgpr_spill_count", int(kernel.vgpr_spills)),
        (".wavefront_size", int(target.wave_size())),
        (".workgroup_processor_mode", int(target.wgp_mode()).filter(|_| facts.supports_wgp_mode)),
    ])
}

fn argument(argument: &Argument) -> Node<'_> {
    let (kind, address_space, pointee_alignment) = match argument.kind {
        ArgumentKind::Value => ("by_value", None, None),
        ArgumentKind::GlobalPointer => ("global_buffer", text("global"), None),
        ArgumentKind::ConstantPointer => ("global_buffer", text("constant"), None),
        ArgumentKind::FlatPointer => ("global_buffer", text("generic"), None),
        ArgumentKind::LdsPointer { pointee_alignment } => {
            ("dynamic_shared_pointer", text("local"), int(pointee_alignment))
        }
    };
    map([
        (".address_space", address_space),
        (".name", argument.name.as_deref().and_then(text)),
        (".offset", int(argument.offset)),
        (".pointee_align", pointee_alignment),
        (".size", int(argument.size)),
        (".value_kind", text(kind)),
    ])
}
