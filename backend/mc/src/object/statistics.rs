//! What each kernel needs and is made of.

use gfxc_targets::Workgroup;
use gfxc_targets::isa::Tag;

use super::kernel::Launch;
use super::layout::Line;
use super::plan::{Plan, PlannedFunction};
use super::{Module, Result};

/// Figures by name, in the order in which they are shown.
pub type Figures = Vec<(&'static str, u32)>;

/// An instruction is counted under the first tag that it has.
const UNITS: [(&str, Tag); 6] = [
    ("matrix", Tag::Matrix),
    ("vector ALU", Tag::Valu),
    ("scalar ALU", Tag::Salu),
    ("vector memory", Tag::Vmem),
    ("scalar memory", Tag::Smem),
    ("LDS", Tag::Ds),
];

impl Module {
    /// The name and figures of each kernel.
    pub fn statistics(&self) -> Result<Vec<(String, Figures)>> {
        let plan = Plan::new(self)?;
        Ok(plan
            .kernels()
            .map(|(function, launch)| (function.symbol.name.clone(), figures(function, launch)))
            .collect())
    }
}

fn figures(function: &PlannedFunction, launch: &Launch) -> Figures {
    let Launch { target, kernel, registers, .. } = launch;
    let mut counts = [0; UNITS.len() + 1];
    for op in function.layout.lines.iter().filter_map(Line::op).filter(|op| !op.is(Tag::Marker)) {
        counts[UNITS.iter().position(|unit| op.is(unit.1)).unwrap_or(UNITS.len())] += 1;
    }
    let workgroup = Workgroup { size: kernel.max_workgroup_size, lds_bytes: kernel.lds_bytes };
    let mut figures = vec![
        ("SGPRs", target.total_sgprs(registers)),
        ("VGPRs", registers.vgprs),
        ("AGPRs", registers.agprs),
        ("occupancy", target.occupancy(registers, workgroup)),
        ("SGPR spills", kernel.sgpr_spills),
        ("VGPR spills", kernel.vgpr_spills),
        ("scratch bytes", kernel.scratch_bytes),
        ("LDS bytes", kernel.lds_bytes),
        ("code bytes", function.layout.size()),
        ("instructions", counts.iter().sum()),
    ];
    figures.extend(UNITS.iter().map(|unit| unit.0).chain(["control"]).zip(counts));
    figures
}
