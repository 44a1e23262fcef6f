//! Formats, which lay out bits, and encodings, which give an opcode space a form.

use gfxc_tdl::{Bit, Bits, Record, Result};

use super::{Member, Operand, Operation, Shared};

/// Neighbouring bits of a field, and where they lie in the word.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub in_field: u32,
    pub in_word: u32,
    pub width: u32,
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    pub segments: Vec<Segment>,
    /// The bits of the field that the word holds.
    pub placed: u32,
}

impl Field<'_> {
    /// The word in which this field holds `value` and every other bit is zero.
    pub fn spread(&self, value: u32) -> u128 {
        self.segments.iter().fold(0, |word, segment| {
            let bits = u128::from(value >> segment.in_field) & ((1 << segment.width) - 1);
            word | bits << segment.in_word
        })
    }
}

#[derive(Clone, Debug)]
pub struct Slot<'a> {
    pub record: Record<'a>,
    pub role: Member<'a>,
    pub kinds: Vec<Member<'a>>,
    pub field: &'a str,
    pub placement: Member<'a>,
    pub spelt: bool,
    pub optional: bool,
    pub comma: bool,
    pub places: u8,
    pub off_code: u8,
    pub only_code: u8,
    pub reserved: Vec<u8>,
}

/// The most codes that a slot can reserve.
pub const MAX_RESERVED: usize = 4;

impl<'a> Slot<'a> {
    fn read_list(owner: Record<'a>) -> Result<Vec<Self>> {
        let read = |record: Record<'a>| {
            let reserved: Vec<u8> = record.get("reserved")?;
            if reserved.len() > MAX_RESERVED || reserved.contains(&0) {
                return Err(record.error(format!(
                    "a slot can reserve up to {MAX_RESERVED} codes, other than 0"
                )));
            }
            Ok(Slot {
                record,
                role: record.get("role")?,
                kinds: record.get("kinds")?,
                field: record.get("field")?,
                placement: record.get("placement")?,
                spelt: record.get("spelt")?,
                optional: record.get("optional")?,
                comma: record.get("comma")?,
                places: record.get("places")?,
                off_code: record.get("off_code")?,
                only_code: record.get("only_code")?,
                reserved,
            })
        };
        owner.get::<Vec<Record>>("slots")?.into_iter().map(read).collect()
    }
}

pub struct Format<'a> {
    pub record: Record<'a>,
    pub word: &'a Bits,
    /// `op` first.
    pub fields: Vec<Field<'a>>,
    /// The bits that are 0 or 1.
    pub mask: u128,
    /// The bits that are 1.
    pub value: u128,
    pub slots: Vec<Slot<'a>>,
    pub half_in_register: bool,
    /// Whether its first words are also an instruction in their own right.
    pub prefixed: bool,
}

impl<'a> Format<'a> {
    pub(super) fn read(record: Record<'a>) -> Result<Self> {
        let word: &Bits = record.get("word")?;
        let error = |message: String| record.error_at(record.span_of("word"), message);
        if !matches!(word.width(), 32 | 64 | 96 | 128) {
            return Err(error(format!("`{record}` must be one to four 32-bit words")));
        }
        // An unset `word` is, bit for bit, itself.
        let unassigned = |bit: &Bit| {
            matches!(bit, Bit::Unset) || matches!(bit, Bit::Field { name, .. } if &**name == "word")
        };
        if let Some(bit) = word.as_slice().iter().position(unassigned) {
            let error = error(format!("bit {bit} of `{record}` is not assigned"));
            return Err(error
                .help("make it 0, 1, or a bit of a field; the field `ignored` may hold anything"));
        }
        let mut fields = vec![Field { name: "op", segments: Vec::new(), placed: 0 }];
        for run in word.runs().into_iter().filter(|run| run.field != "ignored") {
            let name = run.field;
            if run.field_offset + run.width > 32 {
                return Err(error(format!("the field `{name}` is wider than 32 bits")));
            }
            let index = fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
                fields.push(Field { name, segments: Vec::new(), placed: 0 });
                fields.len() - 1
            });
            let (field, bits) =
                (&mut fields[index], (u32::MAX >> (32 - run.width)) << run.field_offset);
            if field.placed & bits != 0 {
                let bit = (field.placed & bits).trailing_zeros();
                return Err(error(format!("bit {bit} of `{name}` is placed twice in `{record}`")));
            }
            field.placed |= bits;
            field.segments.push(Segment {
                in_field: run.field_offset,
                in_word: run.offset,
                width: run.width,
            });
        }
        fields[0].segments.sort_by_key(|segment| segment.in_field);
        if fields[0].placed & 1 == 0 || fields[0].placed >> 16 != 0 {
            return Err(error(format!("`{record}` needs a field `op` of up to 16 bits")));
        }
        let (mask, value) = word.fixed();
        let (slots, half_in_register) = (Slot::read_list(record)?, record.get("half_in_register")?);
        let prefixed = record.get("prefixed")?;
        Ok(Format { record, word, fields, mask, value, slots, half_in_register, prefixed })
    }

    pub fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// Where the lowest bits of the opcode lie.
    pub fn opcode_bits(&self) -> Segment {
        self.fields[0].segments[0]
    }
}

/// A value for a field, or if `spare`, for the bits of it that nothing else fills.
pub struct Fixed<'a> {
    pub field: &'a str,
    pub value: u32,
    pub spare: bool,
}

pub struct Encoding<'a> {
    pub record: Record<'a>,
    pub space: Member<'a>,
    pub form: Member<'a>,
    pub formats: Vec<usize>,
    pub offset: u16,
    pub suffix: &'a str,
    pub padded: bool,
    pub widest: u32,
    pub widest_source: u32,
    pub slots: Vec<Slot<'a>>,
    pub fixed: Vec<Fixed<'a>>,
    pub ignored: Vec<&'a str>,
}

impl<'a> Encoding<'a> {
    /// Whether none of the operation's operands is too wide for it.
    pub(super) fn holds(&self, operation: &Operation) -> bool {
        let too_wide = |operand: &Operand| {
            operand.read && !operand.is_lane_mask() && operand.bits > self.widest_source
        };
        operation.widest() <= self.widest && !operation.operands.iter().any(too_wide)
    }

    pub(super) fn read(record: Record<'a>, shared: &Shared) -> Result<Self> {
        let find = |format: Record| {
            let index = shared.format_of.get(&format.id()).copied();
            index.ok_or_else(|| {
                record.error(format!("the format `{format}` must be a top-level def"))
            })
        };
        let fixed = record.get::<Vec<Record>>("fixed")?.into_iter();
        Ok(Encoding {
            record,
            space: record.get("space")?,
            form: record.get("form")?,
            formats: record
                .get::<Vec<Record>>("formats")?
                .into_iter()
                .map(find)
                .collect::<Result<_>>()?,
            offset: record.get("offset")?,
            suffix: record.get("suffix")?,
            padded: record.get("padded")?,
            widest: record.get("widest")?,
            ignored: record.get("ignored")?,
            widest_source: record.get("widest_source")?,
            slots: Slot::read_list(record)?,
            fixed: fixed
                .map(|fixed| {
                    Ok(Fixed {
                        field: fixed.get("field")?,
                        value: fixed.get("value")?,
                        spare: fixed.is_a("SpareBits"),
                    })
                })
                .collect::<Result<_>>()?,
        })
    }
}
