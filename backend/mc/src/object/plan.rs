//! Checks a module and settles everything that the three outputs have in common.

use gfxc_targets::{Setting, Target};
use rustc_hash::FxHashMap;

use super::contents::DESCRIPTOR_SUFFIX;
use super::kernel::Launch;
use super::layout::Layout;
use super::{Data, Definition, Error, Linkage, Module, Result, Symbol};

/// The code object versions that can be written.
const VERSIONS: [u32; 2] = [5, 6];
/// Data that takes room in the file: all but writable zeros.
pub(crate) const MAX_STORED_DATA: u64 = 1 << 30;
pub(crate) const MAX_DATA: u64 = 1 << 40;
pub(crate) const MAX_ALIGNMENT: u64 = 1 << 20;

pub(super) struct Plan<'a> {
    pub symbols: &'a [Symbol],
    /// With the xnack and sramecc settings of the whole object.
    pub target: Target,
    pub version: u32,
    pub functions: Vec<PlannedFunction<'a>>,
}

pub(super) struct PlannedFunction<'a> {
    pub index: usize,
    pub symbol: &'a Symbol,
    pub target: &'a Target,
    pub layout: &'a Layout,
    pub launch: Option<Launch<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(module: &'a Module) -> Result<Plan<'a>> {
        let symbols = &module.symbols[..];
        let (target, version) = (merged_target(module)?, version(module)?);
        check_names(symbols)?;
        check_data(symbols)?;
        let mut functions = Vec::new();
        for (index, symbol) in symbols.iter().enumerate() {
            let Definition::Function(function) = &symbol.definition else { continue };
            let layout = function.layout.as_ref().map_err(|problem| symbol.error(problem))?;
            let launch = function.kernel.as_deref().map(|kernel| {
                // The descriptor reserves registers for the object's xnack setting.
                let own = with_settings(function.target, &target).unwrap_or(function.target);
                Launch::new(own, kernel, layout.registers, layout.size())
            });
            let launch = launch.transpose().map_err(|problem| symbol.error(problem))?;
            let target = &function.target;
            functions.push(PlannedFunction { index, symbol, target, layout, launch });
        }
        Ok(Plan { symbols, target, version, functions })
    }

    /// As `.amdgcn_target` and the metadata spell it.
    pub fn target_name(&self) -> String {
        format!("{}--{}", self.target.facts().triple, self.target)
    }

    pub fn kernels(&self) -> impl Iterator<Item = (&PlannedFunction<'a>, &Launch<'a>)> {
        self.functions.iter().filter_map(|function| Some((function, function.launch.as_ref()?)))
    }

    pub fn data(&self) -> impl Iterator<Item = (usize, &'a Symbol, &'a Data)> + use<'a> {
        self.symbols.iter().enumerate().filter_map(|(index, symbol)| match &symbol.definition {
            Definition::Data(data) => Some((index, symbol, data)),
            _ => None,
        })
    }

    /// The alignment and size, in bytes, of the padding after the last function.
    pub fn end_padding(&self) -> Option<(u32, u32)> {
        let facts = self.target.facts();
        let line = facts.instruction_cache_line;
        let padded = facts.end_padding_lines > 0 && !self.functions.is_empty();
        padded.then_some((line, line * facts.end_padding_lines))
    }
}

impl PlannedFunction<'_> {
    pub fn alignment(&self) -> u32 {
        if self.launch.is_some() { self.target.facts().kernel_alignment } else { 4 }
    }
}

impl Symbol {
    /// The runtime must find a kernel, however the source marks it.
    pub(super) fn is_hidden(&self) -> bool {
        self.hidden && self.linkage != Linkage::Local && self.kernel().is_none()
    }
}

impl Data {
    /// Whether it needs no room in the file.
    pub(super) fn is_writable_zeros(&self) -> bool {
        self.writable && self.pointers.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

/// `target` with each setting that `other` decides, or `None` if the two disagree.
pub(crate) fn with_settings(mut target: Target, other: &Target) -> Option<Target> {
    for ((switch, own), (_, theirs)) in target.settings().into_iter().zip(other.settings()) {
        match (own, theirs) {
            (_, Setting::Any) => {}
            (Setting::Any, _) => target = target.with(switch, theirs == Setting::On).ok()?,
            _ if own != theirs => return None,
            _ => {}
        }
    }
    Some(target)
}

fn merged_target(module: &Module) -> Result<Target> {
    module.symbols.iter().try_fold(module.target, |target, symbol| {
        let Definition::Function(function) = &symbol.definition else { return Ok(target) };
        let own = &function.target;
        with_settings(target, own).filter(|_| own.processor() == target.processor()).ok_or_else(
            || symbol.error(format!("is built for {own}, but the rest of the module for {target}")),
        )
    })
}

fn version(module: &Module) -> Result<u32> {
    let oldest = module.target.facts().min_code_object_version;
    let version = module.code_object_version.unwrap_or(oldest);
    let message = if !VERSIONS.contains(&version) {
        let [a, b] = VERSIONS;
        format!("code object version {version} is not supported, only {a} and {b}")
    } else if version < oldest {
        format!("{} needs code object version {oldest}, not {version}", module.target.processor())
    } else {
        return Ok(version);
    };
    Err(Error { message, origin: None })
}

fn check_names(symbols: &[Symbol]) -> Result<()> {
    let mut by_name = FxHashMap::default();
    for symbol in symbols {
        if symbol.name.is_empty() || symbol.name.contains('\0') {
            return Err(symbol.error("cannot name a symbol: it is empty or holds a zero byte"));
        }
        if by_name.insert(symbol.name.as_str(), symbol).is_some() {
            return Err(symbol.error("is the name of two symbols"));
        }
    }
    for symbol in symbols {
        let owner = symbol.name.strip_suffix(DESCRIPTOR_SUFFIX).and_then(|name| by_name.get(name));
        if owner.is_some_and(|owner| owner.kernel().is_some()) {
            return Err(symbol.error("is also the name of a kernel's descriptor"));
        }
    }
    Ok(())
}

fn check_data(symbols: &[Symbol]) -> Result<()> {
    let (mut stored, mut total) = (0u64, 0u64);
    for symbol in symbols {
        let Definition::Data(data) = &symbol.definition else { continue };
        if !data.alignment.is_power_of_two() || data.alignment > MAX_ALIGNMENT {
            return Err(symbol.error(format!(
                "has the alignment {}; it must be a power of two up to {MAX_ALIGNMENT}",
                data.alignment
            )));
        }
        let pointer_ends = data.pointers.iter().map(|pointer| pointer.offset.saturating_add(8));
        if pointer_ends.chain([data.bytes.len() as u64]).any(|end| end > data.size) {
            return Err(symbol.error("has contents past its end"));
        }
        let place = |end: u64| end.next_multiple_of(data.alignment).saturating_add(data.size);
        total = place(total);
        if !data.is_writable_zeros() {
            stored = place(stored);
        }
        if stored > MAX_STORED_DATA || total > MAX_DATA {
            return Err(symbol.error(format!(
                "is too large: an object holds up to {} GiB of initialised data, and {} GiB in all",
                MAX_STORED_DATA >> 30,
                MAX_DATA >> 30
            )));
        }
    }
    Ok(())
}
