//! The text that `gfxc targets` prints.

use std::fmt::Write;

use gfxc_targets::{Processor, Switch, Target};

use crate::failure::Failure;

pub fn describe(id: Option<&str>) -> Result<String, Failure> {
    match id {
        None => Ok(list()),
        Some(id) => Ok(facts(&id.parse().map_err(Failure::usage)?)),
    }
}

/// One line for each processor: its name, its family and its modes.
fn list() -> String {
    let widest =
        |text: fn(Processor) -> &'static str| Processor::all().map(|p| text(p).len()).max();
    let name_width = widest(Processor::name).unwrap_or(0);
    let family_width = widest(|processor| processor.facts().family).unwrap_or(0);
    let mut text = String::new();
    for processor in Processor::all() {
        let (family, modes) = (processor.facts().family, modes(&Target::new(processor)));
        let _ = writeln!(text, "{processor:name_width$}  {family:family_width$}  {modes}");
    }
    text
}

/// The features that make a difference on this processor.
fn modes(target: &Target) -> String {
    let matters = |switch| match switch {
        Switch::CuMode => target.facts().supports_wgp_mode,
        other => target.supports(other),
    };
    let switches = Switch::ALL.into_iter().filter(|&switch| matters(switch));
    switches.map(|switch| target.switch_name(switch)).collect::<Vec<_>>().join(" ")
}

fn facts(target: &Target) -> String {
    let (facts, file) = (target.facts(), target.vgpr_file());
    let mut rows = vec![
        ("name", target.to_string()),
        ("family", facts.family.to_owned()),
        ("modes", modes(target)),
        ("vgpr_file_size", file.size.to_string()),
        ("vgpr_allocation_granule", file.allocation_granule.to_string()),
    ];
    rows.extend(facts.fields().into_iter().map(|(name, value)| (name, format!("{value:?}"))));
    rows.push(("llvm_features", facts.llvm_features.to_owned()));
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().map(|(name, value)| format!("{name:width$}  {value}\n")).collect()
}
