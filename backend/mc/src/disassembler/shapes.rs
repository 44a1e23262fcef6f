//! Remembers the text of instructions, so that most need not be decoded.
//!
//! Nine instructions in ten differ from an earlier one only in the numbers of their vector
//! registers. A shape is the earlier one's text with holes for those numbers. It holds all its other
//! bits, so it fits only what would decode to the same text.

use std::hash::BuildHasher;
use std::ptr;

use gfxc_targets::Target;
use gfxc_targets::isa::{
    Fields, Layout, MAX_OPERANDS, Opcode, OperandKind, OperandSlot, Placement,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::output::Output;
use crate::decode::first_words;
use crate::fill::HIGH_HALF;
use crate::{Checked, Reg, pair};

/// The bits of a field that hold the number of a vector register.
const NUMBER: u32 = 0xff;
/// The bit above those, which says whether a source is a vector register.
const IS_VECTOR: u32 = 0x100;
/// Past this much text, it is better to start afresh than to grow.
const MOST_TEXT: usize = 1 << 21;

#[derive(Clone, Copy)]
pub(super) struct ShapeId(u32);

/// The number of a vector register.
#[derive(Clone, Copy, Default)]
struct Hole {
    /// How much text there is since the hole before.
    after: u8,
    /// Where the instruction holds its bits, and which.
    shift: u8,
    varies: u8,
    /// Its other bits.
    fixed: u8,
    most: u8,
    dwords: u8,
}

impl Hole {
    #[inline]
    fn number(self, word: u128) -> u8 {
        (word >> (self.shift % 128)) as u8 & self.varies | self.fixed
    }
}

#[derive(Default)]
struct Shape {
    /// Every bit of the instruction that is not in a hole, and their values. None, if the text is
    /// for one place only.
    mask: u128,
    bits: u128,
    start: usize,
    end: usize,
    /// In bytes of code.
    size: u32,
    count: u8,
    holes: [Hole; MAX_OPERANDS],
}

impl Shape {
    #[inline]
    fn holes(&self) -> &[Hole] {
        &self.holes[..self.count.into()]
    }

    #[inline]
    fn fits(&self, word: u128, room: usize) -> bool {
        let is_in_range = |hole: &Hole| hole.most == u8::MAX || hole.number(word) <= hole.most;
        word & self.mask == self.bits
            && self.size as usize <= room
            && self.holes().iter().all(is_in_range)
    }
}

/// Where one form of an opcode can have holes.
#[derive(Clone, Copy, Default)]
struct Places {
    numbers: u128,
    /// Those of `numbers` that are something else unless the bit above them is set.
    sources: u128,
    flags: u128,
}

impl Places {
    fn of(opcode: &Opcode, layout: &Layout) -> Places {
        let mut places = Places::default();
        for slot in layout.operands() {
            let Some((shift, varies)) = number_bits(opcode, layout, slot) else { continue };
            places.numbers |= u128::from(varies) << shift;
            if slot.placed & IS_VECTOR != 0 {
                places.sources |= u128::from(NUMBER) << shift;
                places.flags |= u128::from(IS_VECTOR) << shift;
            }
        }
        places
    }

    #[inline]
    fn in_word(&self, word: u128) -> u128 {
        let flags = word & self.flags;
        self.numbers & (!self.sources | (flags - (flags >> NUMBER.count_ones())))
    }
}

/// Where `slot` holds a vector register's number, and the bits of that on which nothing else depends.
fn number_bits(opcode: &Opcode, layout: &Layout, slot: &OperandSlot) -> Option<(u8, u8)> {
    let is_coded = |slot: &OperandSlot| {
        matches!(
            slot.placement,
            Placement::Coded
                | Placement::Vcc
                | Placement::VccOrCoded
                | Placement::Off
                | Placement::Trailing
        )
    };
    // Other rules compare the numbers of several operands.
    let is_free = opcode.op.info().restrictions.0 == 0
        && !pair::FORMS.as_flattened().contains(&layout.form)
        && layout.operands().iter().all(is_coded);
    let takes_vector =
        slot.kinds.contains(OperandKind::Vgpr) || slot.kinds.contains(OperandKind::Agpr);
    (is_free && takes_vector && slot.placement == Placement::Coded && !slot.scalar.exists())
        .then_some(())?;
    let mut fields = Fields::default();
    fields[usize::from(slot.field)] = slot.placed;
    let spread = layout.format.pack(&fields);
    let shift = spread.trailing_zeros();
    let is_whole = slot.placed & NUMBER == NUMBER && spread >> shift == slot.placed.into();
    // The top bit may pick a half, or decide which form text with no suffix would get.
    let varies = if slot.half_in_register || opcode.bare { NUMBER & !HIGH_HALF } else { NUMBER };
    is_whole.then_some((shift as u8, varies as u8))
}

/// The bits of the first `size` bytes.
#[inline]
fn bytes_mask(size: usize) -> u128 {
    u128::MAX >> (128 - 8 * size)
}

/// What an instruction is looked up by.
#[derive(Clone, Copy)]
pub(super) struct Key {
    /// Its first words, without the numbers of vector registers.
    word: u128,
    /// Its size without a literal.
    head: usize,
}

impl Key {
    #[inline]
    fn hash(&self, size: usize) -> u64 {
        FxBuildHasher.hash_one((self.word & bytes_mask(size), self.head))
    }
}

pub(super) struct Shapes {
    target: Target,
    all: Vec<Shape>,
    text: String,
    /// By a mix of the addresses of an opcode and a layout. A clash would only cost time.
    places: FxHashMap<usize, Places>,
    by_hash: FxHashMap<u64, ShapeId>,
}

impl Shapes {
    pub fn new(target: Target) -> Shapes {
        let (places, by_hash) = Default::default();
        Shapes { target, all: Vec::new(), text: String::new(), places, by_hash }
    }

    /// Gets ready for more code. Earlier shapes may be forgotten.
    pub fn prepare(&mut self, target: Target) {
        if target != self.target || self.text.len() > MOST_TEXT {
            *self = Shapes::new(target);
        }
    }

    /// The shape of the instruction that `code` starts with, or else the key to learn it by.
    #[inline]
    pub fn find(&mut self, code: &[u8]) -> Result<ShapeId, Option<Key>> {
        let (word, set) = (first_words(code), self.target.instruction_set());
        let matching = set.find_matching(word, false, |opcode, layout| Some((opcode, layout)));
        let (opcode, layout) = matching.ok_or(None)?;
        let address = ptr::from_ref(opcode).addr() ^ ptr::from_ref(layout).addr().rotate_left(32);
        let holes = match self.places.get(&address) {
            Some(places) => places.in_word(word),
            None => self.places.entry(address).or_insert(Places::of(opcode, layout)).in_word(word),
        };
        let key = Key { word: word & !holes, head: layout.bytes.into() };
        let look_up = |size| self.by_hash.get(&key.hash(size)).copied().ok_or(Some(key));
        let fits = |id: ShapeId| self.all[id.0 as usize].fits(word, code.len());
        let first = look_up(key.head)?;
        if fits(first) {
            return Ok(first);
        }
        // That had another literal.
        let id = look_up(self.size(first) as usize)?;
        if fits(id) { Ok(id) } else { Err(Some(key)) }
    }

    /// How many bytes of code it stands for.
    #[inline]
    pub fn size(&self, id: ShapeId) -> u64 {
        self.all[id.0 as usize].size.into()
    }

    /// Keeps text that stands for `size` bytes of code, in one place only.
    pub fn add(&mut self, text: &str, size: u64) -> ShapeId {
        let start = self.text.len();
        self.text.push_str(text);
        self.push(Shape { start, size: size as u32, ..Shape::default() })
    }

    fn push(&mut self, shape: Shape) -> ShapeId {
        self.all.push(Shape { end: self.text.len(), ..shape });
        ShapeId(self.all.len() as u32 - 1)
    }

    /// Keeps the line of an instruction for all that are like it. Its encoding is exactly `code`.
    pub fn learn(&mut self, key: Key, checked: &Checked, code: &[u8], line: &str) -> ShapeId {
        let (size, filled) = (code.len(), &checked.fit.first);
        if !(key.head..=size_of::<u128>()).contains(&size) || line.len() > u8::MAX.into() {
            return self.add(line, size as u64);
        }
        let (start, mask) = (self.text.len(), bytes_mask(size));
        let mut shape = Shape { mask, start, size: size as u32, ..Shape::default() };
        let (inst, mut numbers, mut copied) = (&checked.packet.first, vector_numbers(line), 0);
        for (operand, slot) in inst.operands().iter().zip(filled.layout.operands()) {
            let Some(reg) = operand.as_reg().filter(|reg| reg.is_vector()) else { continue };
            let bits = number_bits(filled.opcode, filled.layout, slot);
            let Some((span, (shift, varies))) = numbers.next().zip(bits) else { continue };
            let hole = self.hole(reg, shift, varies);
            if reg.index > hole.most.into() {
                continue;
            }
            self.text.push_str(&line[copied..span.start]);
            shape.holes[usize::from(shape.count)] =
                Hole { after: (span.start - copied) as u8, ..hole };
            shape.mask &= !(u128::from(hole.varies) << shift);
            (shape.count, copied) = (shape.count + 1, span.end);
        }
        self.text.push_str(&line[copied..]);
        let id = self.push(Shape { bits: first_words(code) & shape.mask, ..shape });
        self.by_hash.entry(key.hash(key.head)).or_insert(id);
        self.by_hash.insert(key.hash(size), id);
        id
    }

    fn hole(&self, reg: Reg, shift: u8, varies: u8) -> Hole {
        let alignment = if reg.dwords > 1 { self.target.facts().vgpr_tuple_alignment } else { 1 };
        let varies = varies & !(alignment - 1) as u8;
        let file = self.target.instruction_set().registers(reg.file);
        let count = file.map_or(0, |file| file.count.min(file.reach).min(NUMBER as u16 + 1));
        let (fixed, most) =
            (reg.index as u8 & !varies, count.saturating_sub(reg.dwords.into()) as u8);
        Hole { after: 0, shift, varies, fixed, most, dwords: reg.dwords }
    }

    /// Appends the text for `code`, which starts with something of this shape.
    #[inline]
    pub fn write(&self, id: ShapeId, code: &[u8], out: &mut Output) {
        let (shape, text) = (&self.all[id.0 as usize], self.text.as_bytes());
        if shape.mask == 0 {
            return out.push_lines(&text[shape.start..shape.end]);
        }
        let (word, mut at) = (first_words(code), shape.start);
        for hole in shape.holes() {
            out.push_part(&text[at..], hole.after.into());
            out.push_numbers(hole.number(word), hole.dwords);
            at += usize::from(hole.after);
        }
        out.push_part(&text[at..], shape.end - at);
        out.end_line();
    }
}

/// Where the `12` of each `v12` is, and the `[4:7]` of each `a[4:7]`.
fn vector_numbers(line: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let bytes = line.as_bytes();
    let is_start = |(_, three): &(usize, &[u8; 3])| {
        matches!(three, [b' ' | b'-' | b'|' | b'(', b'v' | b'a', b'0'..=b'9' | b'['])
    };
    bytes.array_windows().enumerate().filter(is_start).map(|(before, _)| {
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'[' | b':' | b']');
        before + 2..before + 2 + bytes[before + 2..].iter().take_while(is_part).count()
    })
}
