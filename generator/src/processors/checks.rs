//! What must hold of the processors' facts before code that relies on them is generated.

use gfxc_tdl::{Diagnostic, Diagnostics, Record, Result, Type, Value};
use rustc_hash::FxHashMap;

use super::emit::TABLES;
use super::{Mode, Processors, is_plain};
use crate::rust::snake;

/// The generated `Processor` is one byte.
const MAX_PROCESSORS: usize = 256;

pub(super) fn check(processors: &Processors, errors: &mut Diagnostics) {
    if let Some(extra) = processors.get(MAX_PROCESSORS) {
        errors
            .push(extra.record.error(format!("there can be at most {MAX_PROCESSORS} processors")));
    }
    errors.report(fact_names(processors));
    let mut by_mach = FxHashMap::default();
    for processor in processors.iter().map(|processor| processor.record) {
        let rows = TABLES.iter().flat_map(|class| processor.members_of(class));
        for (field, value) in std::iter::once(processor).chain(rows).flat_map(Record::fields) {
            errors.report(representable(value, &field.ty));
        }
        errors.report(elf_mach(processor, &mut by_mach));
        errors.report(sizes(processor));
        errors.report(vgpr_files(processor));
        errors.report(descriptor(processor));
        errors.report(hidden_arguments(processor));
    }
}

/// A fact cannot take the name of a mode, or of a field that the generator adds to `Facts`.
fn fact_names(processors: &Processors) -> Result<()> {
    let taken = |name: &str| {
        ["name", "family", "llvm_features", "always"].contains(&name)
            || Mode::ALL.iter().any(|mode| mode.name() == name)
            || TABLES.iter().any(|class| name.strip_suffix('s') == Some(&snake(class)))
    };
    match processors.facts().find(|fact| taken(&fact.name)) {
        Some(fact) => {
            Err(Diagnostic::error(fact.span, format!("a fact cannot be named `{}`", fact.name)))
        }
        None => Ok(()),
    }
}

fn representable(value: Value, ty: &Type) -> Result<()> {
    match ty {
        _ if !is_plain(ty) => Ok(()),
        Type::Int => value.get::<u32>().map(drop),
        Type::Bool => value.get::<bool>().map(drop),
        Type::List(element) => {
            value.get::<Vec<Value>>()?.into_iter().try_for_each(|item| representable(item, element))
        }
        _ => value.get::<&str>().map(drop),
    }
}

fn elf_mach<'a>(processor: Record<'a>, seen: &mut FxHashMap<u8, Record<'a>>) -> Result<()> {
    let mach: u8 = processor.get("elf_mach")?;
    if mach == 0 {
        return Err(processor.error(format!("`{processor}` needs an `elf_mach`")));
    }
    let Some(other) = seen.insert(mach, processor) else { return Ok(()) };
    let message = format!("`{processor}` has the same `elf_mach` as `{other}`: {mach:#x}");
    let error = if processor.set_at("elf_mach") == other.set_at("elf_mach") {
        processor.error(message).help("give it a number of its own with `let elf_mach = ...;`")
    } else {
        processor.error_at(processor.span_of("elf_mach"), message)
    };
    Err(error.label(other.span_of("elf_mach"), "first given here"))
}

fn require(record: Record, field: &str, wanted: &str, test: fn(u32) -> bool) -> Result<()> {
    if test(record.get(field)?) {
        return Ok(());
    }
    Err(record.error_at(record.span_of(field), format!("`{field}` must be {wanted}")))
}

/// The compiler divides by these, or aligns to them.
fn sizes(processor: Record) -> Result<()> {
    for fact in ["max_waves_per_simd", "simds_per_cu", "lds_granule", "max_workgroup_size"] {
        require(processor, fact, "above zero", |value| value > 0)?;
    }
    for fact in [
        "vgpr_tuple_alignment",
        "max_sgpr_tuple_alignment",
        "hidden_argument_alignment",
        "descriptor_bytes",
        "kernel_alignment",
        "instruction_cache_line",
    ] {
        require(processor, fact, "a power of two", u32::is_power_of_two)?;
    }
    Ok(())
}

fn vgpr_files(processor: Record) -> Result<()> {
    for wave_size in processor.get::<Vec<u32>>("wave_sizes")? {
        let file = processor
            .members_of("VgprFile")
            .find(|file| file.get("wave_size") == Ok(wave_size))
            .ok_or_else(|| {
                processor.error(format!("`{processor}` has no `VgprFile` for wave{wave_size}"))
            })?;
        for field in ["size", "allocation_granule", "encoding_granule"] {
            require(file, field, "above zero", |value| value > 0)?;
        }
    }
    Ok(())
}

fn descriptor(processor: Record) -> Result<()> {
    let mut extents = Vec::new();
    for field in processor.members_of("DescriptorField") {
        require(field, "width", "from 1 to 64", |width| (1..=64).contains(&width))?;
        let width: u64 = field.get("width")?;
        if field.get::<u128>("default")? >> width != 0 {
            return Err(field.error(format!("the default of `{field}` needs over {width} bits")));
        }
        let start = 8 * u64::from(field.get::<u32>("word")?) + u64::from(field.get::<u32>("low")?);
        extents.push((start, start + width, field));
    }
    let bits = 8 * u64::from(processor.get::<u32>("descriptor_bytes")?);
    disjoint(extents, bits, "the kernel descriptor")
}

fn hidden_arguments(processor: Record) -> Result<()> {
    let mut extents = Vec::new();
    for argument in processor.members_of("HiddenArgument") {
        let start = u64::from(argument.get::<u32>("offset")?);
        extents.push((start, start + u64::from(argument.get::<u32>("bytes")?), argument));
    }
    disjoint(extents, processor.get("hidden_argument_bytes")?, "the hidden arguments")
}

fn disjoint(mut extents: Vec<(u64, u64, Record)>, size: u64, whole: &str) -> Result<()> {
    extents.sort_by_key(|&(start, ..)| start);
    for (&(_, end, first), &(start, _, second)) in extents.iter().zip(extents.iter().skip(1)) {
        if start < end {
            return Err(second
                .error(format!("`{second}` overlaps `{first}` in {whole}"))
                .label(first.span(), "this takes the same place"));
        }
    }
    match extents.last() {
        Some(&(_, end, last)) if end > size => {
            Err(last.error(format!("`{last}` reaches past the end of {whole}")))
        }
        _ => Ok(()),
    }
}
