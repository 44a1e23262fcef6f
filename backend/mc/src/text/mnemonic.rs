//! Finds the opcodes and forms that a mnemonic can mean.

use gfxc_targets::Processor;
use gfxc_targets::isa::{Form, Layout, Opcode};

use super::lexer::Lexer;
use crate::{Error, Problem};

#[derive(Clone, Copy)]
pub(super) struct Mnemonic<'a> {
    word: &'a [u8],
    pub offset: usize,
}

impl<'a> Mnemonic<'a> {
    /// The most words that a form's suffix has, as in `_e64_dpp`.
    const SUFFIX_WORDS: usize = 2;

    #[inline]
    pub fn read(lexer: &mut Lexer<'a>) -> Self {
        Mnemonic { offset: lexer.offset(), word: lexer.word() }
    }

    /// Offers each meaning to `take` until it gives something. With no suffix, every form is a
    /// meaning; with one, the forms that have it or are named by it.
    #[inline]
    pub fn find_map<T>(
        self,
        processor: Processor,
        mut take: impl FnMut(&'static Opcode, &'static Layout) -> Option<T>,
    ) -> Option<T> {
        // A word with one of the commonest suffixes is hardly ever a whole mnemonic, so that is tried last.
        let common = [Form::E32, Form::E64]
            .iter()
            .find_map(|form| self.word.strip_suffix(form.name().as_bytes())?.strip_suffix(b"_"));
        let shorter = |&end: &usize| self.word[..end].iter().rposition(|&byte| byte == b'_');
        let ends = std::iter::successors(Some(common.unwrap_or(self.word).len()), shorter);
        for end in ends.take(Self::SUFFIX_WORDS + 1).chain(common.map(|_| self.word.len())) {
            let (stem, suffix) = self.word.split_at(end);
            for opcode in processor.instruction_set().named(stem) {
                for layout in opcode
                    .layouts()
                    .filter(|layout| suffix.is_empty() || has_suffix(layout, suffix))
                {
                    if let found @ Some(_) = take(opcode, layout) {
                        return found;
                    }
                }
            }
        }
        None
    }

    /// Why it means nothing on `processor`.
    pub fn unknown(self, processor: Processor) -> Error {
        let first = |other| self.find_map(other, |opcode, layout| Some((opcode, layout.form)));
        let error = match Processor::all().find_map(first) {
            None => Problem::UnknownMnemonic.into(),
            Some((opcode, form)) => {
                let suffixed = opcode.mnemonic().len() < self.word.len();
                Problem::Elsewhere(opcode.mnemonic(), Some(form).filter(|_| suffixed)).of(opcode.op)
            }
        };
        Error { offset: self.offset, processor: Some(processor), ..error }
    }
}

#[inline]
fn has_suffix(layout: &Layout, suffix: &[u8]) -> bool {
    match layout.suffix().as_bytes() {
        // A form that prints no suffix is named by its own, or else counts as a short one.
        b"" => {
            let named = match layout.form {
                Form::E64 => Form::E64,
                Form::Dpp | Form::Dpp8 => Form::Dpp,
                _ => Form::E32,
            };
            suffix[1..].eq_ignore_ascii_case(named.name().as_bytes())
        }
        printed => suffix.eq_ignore_ascii_case(printed),
    }
}
