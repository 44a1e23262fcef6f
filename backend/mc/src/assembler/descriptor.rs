//! `.amdhsa_kernel` blocks: from their directives to a descriptor, and back.

use gfxc_targets::{Arrival, DescriptorField, DescriptorValue, RegisterUse, Switch, Target};
use object::elf;

use super::diagnostic::{Flaw, Step, shown};
use super::fixups::Field;
use super::input::Line;
use super::{Assembler, Severity};
use crate::expression::{Expr, Meaning, Place, SymbolId};
use crate::object::{DESCRIPTOR_SUFFIX, Descriptor, blocks};
use crate::text::Lexer;

const PREFIX: &str = ".amdhsa_";
/// A symbol with this before a word's offset holds bits for that word of the next descriptor.
pub(crate) const BITS_PREFIX: &str = ".Lgfxc.bits";
// The directives from which fields are worked out, without the prefix.
const VGPRS: &str = "next_free_vgpr";
const SGPRS: &str = "next_free_sgpr";
const AGPR_OFFSET: &str = "accum_offset";
const VCC: &str = "reserve_vcc";
const FLAT_SCRATCH: &str = "reserve_flat_scratch";
const XNACK_MASK: &str = "reserve_xnack_mask";

pub(super) struct Block<'a> {
    line: Line<'a>,
    start: usize,
    kernel: SymbolId,
    settings: Vec<Setting<'a>>,
    /// The offsets of words, and bits of them that no directive sets.
    other_bits: Vec<(usize, u32)>,
    /// Set when the block is closed.
    place: Option<Place>,
}

struct Setting<'a> {
    name: &'static str,
    value: Expr,
    line: Line<'a>,
    start: usize,
}

/// The directive at fault, and the rest of a sentence that starts with it.
type Refusal = (&'static str, String);

/// The directives that a processor has.
fn directives(target: &Target) -> impl Iterator<Item = &'static str> {
    let facts = target.facts();
    let derived = [
        (VGPRS, true),
        (SGPRS, true),
        (VCC, true),
        (XNACK_MASK, true),
        (FLAT_SCRATCH, !facts.architected_scratch),
        (AGPR_OFFSET, facts.agpr_offset_granule > 0),
    ];
    let direct =
        facts.descriptor_fields.iter().map(|field| field.directive).filter(|name| !name.is_empty());
    direct.chain(derived.into_iter().filter(|row| row.1).map(|row| row.0))
}

/// The directives of one block, with their values.
struct Settings<'s>(&'s [(&'static str, i64)]);

impl Settings<'_> {
    fn get(&self, name: &'static str, most: u32) -> Result<Option<u32>, Refusal> {
        let Some(&(_, value)) = self.0.iter().find(|setting| setting.0 == name) else {
            return Ok(None);
        };
        let fitting = u32::try_from(value).ok().filter(|&value| value <= most);
        fitting.map(Some).ok_or_else(|| (name, format!("must be from 0 to {most}, not {value}")))
    }

    fn required(&self, name: &'static str, most: u32) -> Result<u32, Refusal> {
        self.get(name, most)?.ok_or_else(|| (name, "is required".into()))
    }

    fn descriptor(&self, target: Target) -> Result<Descriptor, Refusal> {
        let mut descriptor = Descriptor::zeroed(target);
        let fields = target.facts().descriptor_fields;
        let mut user_sgprs = 0;
        for field in fields.iter().filter(|field| !field.directive.is_empty()) {
            let default = match field.value {
                DescriptorValue::Wave32 => target.wave32().into(),
                DescriptorValue::WgpMode => target.wgp_mode().into(),
                DescriptorValue::Tgsplit => target.tgsplit().into(),
                _ => field.default,
            };
            let value = self.get(field.directive, largest(field))?.unwrap_or(default);
            if field.value == DescriptorValue::Wave32 {
                let refusal = |error| (field.directive, format!("cannot be {value}: {error}"));
                target.with(Switch::Wave32, value == 1).map_err(refusal)?;
            }
            descriptor.set(field, value.into());
            user_sgprs += value.saturating_mul(user_sgprs_of(&target, field));
        }
        let target = descriptor.target();
        let (vgprs, sgprs) = (self.required(VGPRS, u32::MAX)?, self.total_sgprs(&target)?);
        for field in fields {
            let (name, value) = match field.value {
                DescriptorValue::VgprBlocks => {
                    (VGPRS, blocks(vgprs, target.vgpr_file().encoding_granule))
                }
                DescriptorValue::SgprBlocks => {
                    (SGPRS, blocks(sgprs, target.facts().sgpr_encoding_granule))
                }
                DescriptorValue::AgprOffsetBlocks => {
                    (AGPR_OFFSET, self.agpr_offset_blocks(&target, vgprs)?)
                }
                DescriptorValue::UserSgprCount => match self.get(field.directive, u32::MAX)? {
                    Some(count) if count < user_sgprs => {
                        return Err((
                            field.directive,
                            format!("is less than the {user_sgprs} that are enabled"),
                        ));
                    }
                    count => (field.directive, count.unwrap_or(user_sgprs)),
                },
                _ => continue,
            };
            if value > largest(field) {
                return Err((name, "is more than the descriptor can hold".into()));
            }
            descriptor.set(field, value.into());
        }
        Ok(descriptor)
    }

    fn total_sgprs(&self, target: &Target) -> Result<u32, Refusal> {
        let facts = target.facts();
        let reserves = |name| Ok(self.get(name, 1)? != Some(0));
        let mask = self.get(XNACK_MASK, 1)?;
        if facts.extra_sgprs_for_xnack > 0
            && mask.is_some_and(|mask| mask != u32::from(target.xnack()))
        {
            return Err((
                XNACK_MASK,
                format!("must be {} for {target}", u32::from(target.xnack())),
            ));
        }
        // Where the descriptor holds no count, LLVM does not limit this one.
        let sgprs = self
            .required(SGPRS, if facts.sgpr_encoding_granule > 0 { facts.sgprs } else { 1 << 16 })?;
        let (vcc, flat_scratch) = (reserves(VCC)?, reserves(FLAT_SCRATCH)?);
        Ok(target.total_sgprs(&RegisterUse { sgprs, vcc, flat_scratch, ..RegisterUse::default() }))
    }

    fn agpr_offset_blocks(&self, target: &Target, vgprs: u32) -> Result<u32, Refusal> {
        let (granule, most) = (target.facts().agpr_offset_granule, target.facts().vgprs);
        match self.required(AGPR_OFFSET, most)? {
            offset if offset == 0 || offset % granule != 0 => Err((
                AGPR_OFFSET,
                format!("must be a multiple of {granule}, from {granule} to {most}"),
            )),
            offset if blocks(offset, granule) > blocks(vgprs, granule) => {
                Err((AGPR_OFFSET, format!("is beyond the {vgprs} registers of `{PREFIX}{VGPRS}`")))
            }
            offset => Ok(blocks(offset, granule)),
        }
    }
}

fn largest(field: &DescriptorField) -> u32 {
    u32::MAX >> u32::BITS.saturating_sub(field.width)
}

/// The user SGPRs that each unit of a field's value takes.
fn user_sgprs_of(target: &Target, field: &DescriptorField) -> u32 {
    let inputs = target.facts().kernel_inputs.iter();
    let enabled = inputs
        .filter(|input| input.arrival == Arrival::UserSgpr && field.inputs.contains(&input.value));
    field.user_sgprs + enabled.map(|input| input.dwords).sum::<u32>()
}

/// Directives, without their prefix, that describe a descriptor, and the one that they assemble
/// to. That lacks the code's offset, and any bits that no directive sets.
pub(crate) fn directives_of(
    descriptor: &Descriptor,
) -> (Vec<(&'static str, i64)>, Option<Descriptor>) {
    let target = descriptor.target();
    let facts = target.facts();
    let count =
        |blocks, granule: u32| descriptor.find(blocks).map(|blocks| (blocks as u32 + 1) * granule);
    let extra = target.total_sgprs(&RegisterUse {
        vcc: true,
        flat_scratch: true,
        ..RegisterUse::default()
    });
    let sgprs = count(DescriptorValue::SgprBlocks, facts.sgpr_encoding_granule);
    let derived = [
        (VGPRS, count(DescriptorValue::VgprBlocks, target.vgpr_file().encoding_granule)),
        (
            SGPRS,
            Some(sgprs.map_or(facts.sgprs, |total| total.saturating_sub(extra).min(facts.sgprs))),
        ),
        (AGPR_OFFSET, count(DescriptorValue::AgprOffsetBlocks, facts.agpr_offset_granule)),
    ];
    let direct = facts.descriptor_fields.iter().filter(|field| !field.directive.is_empty());
    let settings: Vec<_> = direct
        .map(|field| (field.directive, descriptor.field(field) as i64))
        .chain(derived.into_iter().filter_map(|(name, value)| Some((name, value?.into()))))
        .collect();
    let again = Settings(&settings).descriptor(target).ok();
    (settings, again)
}

impl<'a> Assembler<'a> {
    pub(super) fn is_in_kernel(&self) -> bool {
        self.kernels.last().is_some_and(|block| block.place.is_none())
    }

    pub(super) fn open_kernel(&mut self, line: &Line<'a>, start: usize, lexer: &mut Lexer) -> Step {
        self.check_kernel_closed();
        self.processor.require(start)?;
        let (kernel, other_bits) = (self.symbol(lexer)?, self.take_other_bits(start)?);
        self.kernels.push(Block {
            line: line.clone(),
            start,
            kernel,
            settings: Vec::new(),
            other_bits,
            place: None,
        });
        Ok(())
    }

    fn take_other_bits(&mut self, start: usize) -> Step<Vec<(usize, u32)>> {
        let mut found = Vec::new();
        for word in (0..self.processor.target.facts().descriptor_bytes as usize).step_by(4) {
            if let Some(id) = self.symbols.find(format!("{BITS_PREFIX}{word}").as_bytes()) {
                let bits = self.symbols.number(self.symbols.reference(id));
                found.push((word, bits.map_err(|fault| self.flaw(start, fault))? as u32));
                self.symbols.assign(id, Expr::Known(0));
            }
        }
        Ok(found)
    }

    pub(super) fn check_kernel_closed(&mut self) {
        if let Some(Block { line, start, .. }) = self.kernels.pop_if(|block| block.place.is_none())
        {
            self.report(&line, Flaw::new(start, "this block has no `.end_amdhsa_kernel`"));
        }
    }

    pub(super) fn kernel_setting(
        &mut self,
        directive: &[u8],
        line: &Line<'a>,
        at: usize,
        lexer: &mut Lexer,
    ) -> Step {
        let target = self.processor.target;
        let name = directives(&target).find(|name| name.as_bytes() == &directive[PREFIX.len()..]);
        let lacking =
            || Flaw::new(at, format!("{} has no `{}`", target.processor(), shown(directive)));
        let (name, start) = (name.ok_or_else(lacking)?, lexer.offset());
        let value = self.expression(lexer)?;
        let Some(block) = self.kernels.last_mut() else { return Ok(()) };
        if block.settings.iter().any(|setting| setting.name == name) {
            return Err(Flaw::new(at, format!("`{PREFIX}{name}` is given twice")));
        }
        block.settings.push(Setting { name, value, line: line.clone(), start });
        Ok(())
    }

    /// Makes room for the descriptor, and defines its symbol as the kernel's is.
    pub(super) fn close_kernel(&mut self, start: usize) -> Step {
        let Some(mut block) = self.kernels.pop() else { return Ok(()) };
        let facts = self.processor.target.facts();
        let name = [&self.symbols.name(block.kernel), DESCRIPTOR_SUFFIX.as_bytes()].concat();
        let id = self.symbols.intern(&name);
        self.label(id, start)?;
        let kernel = self.attributes(block.kernel);
        let (linkage, visibility) = (kernel.linkage, kernel.visibility);
        if visibility == elf::STV_DEFAULT {
            kernel.visibility = elf::STV_PROTECTED;
        }
        let own = self.attributes(id);
        (own.linkage, own.visibility) = (linkage.or(own.linkage), visibility);
        (own.kind, own.size) = (elf::STT_OBJECT, facts.descriptor_bytes.into());

        let distance = self.symbols.difference(block.kernel, id);
        for field in facts
            .descriptor_fields
            .iter()
            .filter(|field| field.value == DescriptorValue::CodeOffset)
        {
            self.defer(Field::Data(8), field.word.into(), distance, &block.line, block.start)?;
        }
        block.place = Some(self.sections.here());
        self.sections.emit(&Descriptor::zeroed(self.processor.target).bytes, start)?;
        self.kernels.push(block);
        Ok(())
    }

    pub(super) fn write_descriptors(&mut self) {
        for block in std::mem::take(&mut self.kernels) {
            let Some(place) = block.place else { continue };
            match self.evaluate_block(&block) {
                Ok(descriptor) => {
                    let mut bytes = descriptor.bytes;
                    for &(word, bits) in &block.other_bits {
                        bytes[word..]
                            .iter_mut()
                            .zip(bits.to_le_bytes())
                            .for_each(|(byte, more)| *byte |= more);
                    }
                    let section = &mut self.sections.all[place.section as usize];
                    section.bytes[place.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
                    self.align_for_launch(&block, place);
                }
                Err((line, flaw)) => self.report(line, flaw),
            }
        }
    }

    fn evaluate_block<'b>(&self, block: &'b Block<'a>) -> Result<Descriptor, (&'b Line<'a>, Flaw)> {
        let values = block.settings.iter().map(|Setting { name, value, line, start }| {
            let value =
                self.symbols.number(*value).map_err(|fault| (line, self.flaw(*start, fault)))?;
            Ok((*name, value))
        });
        let values = values.collect::<Result<Vec<_>, _>>()?;
        Settings(&values).descriptor(self.processor.target).map_err(|(name, problem)| {
            let setting = block.settings.iter().find(|setting| setting.name == name);
            let (line, start) =
                setting.map_or((&block.line, block.start), |it| (&it.line, it.start));
            (line, Flaw::new(start, format!("`{PREFIX}{name}` {problem}")))
        })
    }

    /// Aligns the sections of a kernel and its descriptor, and warns if that cannot be enough.
    fn align_for_launch(&mut self, block: &Block, descriptor: Place) {
        let facts = self.processor.target.facts();
        let code = match self.symbols.meaning(block.kernel) {
            Meaning::Label(place) => Some((place, facts.kernel_alignment, "code")),
            _ => None,
        };
        for (place, alignment, what) in
            code.into_iter().chain([(descriptor, facts.descriptor_bytes, "descriptor")])
        {
            let section = &mut self.sections.all[place.section as usize];
            section.alignment = section.alignment.max(alignment.into());
            if place.offset % u64::from(alignment) != 0 {
                let power = alignment.ilog2();
                let message = format!(
                    "this kernel cannot be launched without `.p2align {power}` before its {what}"
                );
                self.remark(Severity::Warning, &block.line, Flaw::new(block.start, message));
            }
        }
    }
}
