//! The source fields that an instruction does not use, which LLVM 24 fills and LLVM 22 leaves blank.

use gfxc_targets::Target;
use gfxc_targets::isa::{Fields, Form};

use crate::fill::Filled;

fn applies(target: &Target, word: u128) -> bool {
    target.facts().idle_source_prefixes.contains(&(word as u32 >> 24))
}

/// The lowest bit and the mask of each source field, last source first.
fn sources(target: &Target) -> impl Iterator<Item = (u32, u128)> + use<> {
    let facts = target.facts();
    facts.idle_source_lows.iter().map(|&low| (low, ((1 << facts.idle_source_width) - 1) << low))
}

/// The instruction's words, as LLVM 24 writes them.
pub(crate) fn filled_word(target: &Target, filled: &Filled) -> u128 {
    let (layout, word) = (filled.layout, filled.word());
    if layout.form != Form::E64 || !applies(target, word) {
        return word;
    }
    let mut fields = Fields::default();
    for slot in layout.operands() {
        fields[usize::from(slot.field)] |= slot.placed;
    }
    for slot in layout.modifiers() {
        fields[usize::from(slot.field)] |= slot.syntax().mask << slot.shift;
    }
    let (used, code) = (layout.format.pack(&fields), u128::from(target.facts().idle_source_code));
    let idle = sources(target).filter(|(_, mask)| used & mask == 0);
    idle.fold(word, |word, (low, mask)| word & !mask | code << low)
}

/// What `word` could have been before its idle fields were filled.
pub(crate) fn blanked_words(target: &Target, word: u128) -> impl Iterator<Item = u128> + use<> {
    let (facts, target) = (target.facts(), *target);
    let is_filled = move |&(low, mask): &(u32, u128)| {
        applies(&target, word) && (word & mask) >> low == facts.idle_source_code.into()
    };
    facts.idle_source_blanks.iter().flat_map(move |&blank| {
        sources(&target).take_while(is_filled).scan(word, move |word, (low, mask)| {
            *word = *word & !mask | u128::from(blank) << low;
            Some(*word)
        })
    })
}
