//! Reads each kernel's figures from assembly, in the same way whichever compiler wrote it.

use std::collections::HashMap;

use gfxc_targets::{Processor, Target, Workgroup};
use gfxc_tests::{Input, Problem};

#[derive(Clone, Copy)]
pub struct Figures {
    /// A pair that is issued together is one, and waits and hints count.
    pub instructions: u32,
    /// With accumulation registers.
    pub vgprs: u32,
    pub occupancy: u32,
    /// Registers of both kinds.
    pub spills: u32,
}

/// Our figures, then LLVM's.
pub struct Kernel {
    pub name: String,
    pub figures: [Figures; 2],
}

pub fn matching_kernels(input: &Input, texts: [&str; 2]) -> Result<Vec<Kernel>, Problem> {
    let processor = Processor::named(&input.processor).map_err(|error| error.to_string())?;
    let target =
        Target::new(processor).with_features(&input.features).map_err(|error| error.to_string())?;
    let [ours, theirs] = texts.map(|text| kernels(&target, text));
    let theirs: HashMap<_, _> = theirs.into_iter().collect();
    let matched = |(name, ours): (&str, Figures)| {
        let theirs = *theirs.get(name).ok_or_else(|| format!("LLVM has no kernel `{name}`"))?;
        Ok(Kernel { name: name.into(), figures: [ours, theirs] })
    };
    ours.into_iter().map(matched).collect()
}

/// The line without its indentation, if it is an instruction.
pub fn as_instruction(line: &str) -> Option<&str> {
    line.strip_prefix('\t')
        .filter(|rest| rest.starts_with(|first: char| first.is_ascii_lowercase()))
}

fn kernels<'a>(target: &Target, text: &'a str) -> Vec<(&'a str, Figures)> {
    let (code, metadata) = text.split_once(".amdgpu_metadata").unwrap_or((text, ""));
    let (mut counts, mut symbol) = (HashMap::<&str, u32>::new(), "");
    for line in code.lines() {
        if as_instruction(line).is_some() {
            *counts.entry(symbol).or_default() += 1;
        } else if !line.starts_with(['.', ';', '\t', ' ']) {
            symbol = line.split_once(':').map_or(symbol, |(label, _)| label.trim_matches('"'));
        }
    }
    let kernel = |entry: &'a str| {
        let field = |key: &str| {
            let mut lines = entry.lines().map(|line| line.strip_prefix("    ").unwrap_or(line));
            lines.find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
        };
        let number = |key| field(key).and_then(|value| value.parse().ok()).unwrap_or(0);
        let (name, vgprs) = (field(".name")?.trim_matches(['"', '\'']), number(".vgpr_count"));
        let workgroup = Workgroup {
            size: number(".max_flat_workgroup_size"),
            lds_bytes: number(".group_segment_fixed_size"),
        };
        let by_registers =
            target.waves_with_vgprs(vgprs).min(target.waves_with_sgprs(number(".sgpr_count")));
        let figures = Figures {
            instructions: *counts.get(name)?,
            vgprs,
            occupancy: by_registers.min(target.waves_with_workgroup(workgroup)),
            spills: number(".vgpr_spill_count") + number(".sgpr_spill_count"),
        };
        Some((name, figures))
    };
    metadata.split("\n  - ").filter_map(kernel).collect()
}
