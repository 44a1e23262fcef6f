//! A packet that has been fitted to its fields, so that it can be encoded or printed without a second check.

use gfxc_targets::Target;
use gfxc_targets::isa::{Layout, Opcode};

use crate::fill::Filled;
use crate::{Encoded, Error, Inst, Packet, idle, pair};

pub(crate) struct Checked {
    pub packet: Packet,
    pub fit: Fit,
}

/// The fields of each half of a packet.
pub(crate) struct Fit {
    pub first: Filled,
    pub second: Option<Filled>,
}

impl Checked {
    /// An instruction with no operands yet, to be read and filled where it is.
    #[inline(always)]
    pub fn blank(opcode: &'static Opcode, layout: &'static Layout) -> Checked {
        Checked {
            packet: Packet { first: Inst::blank(opcode.op, Some(layout.form)), second: None },
            fit: Fit { first: Filled::new(opcode, layout), second: None },
        }
    }

    /// Adds the second half of a pair.
    pub fn join(&mut self, target: &Target, second: &Checked) -> Result<(), Error> {
        let (inst, filled) = (&second.packet.first, &second.fit.first);
        pair::check(target, (&self.packet.first, &self.fit.first), (inst, filled))?;
        (self.packet.second, self.fit.second) = (Some(*inst), Some(*filled));
        Ok(())
    }
}

impl Fit {
    /// As LLVM 24 encodes it if `fills_idle_sources`, and otherwise as LLVM 22 does.
    #[inline]
    pub fn encode(&self, target: &Target, fills_idle_sources: bool, encoded: &mut Encoded) {
        let x = &self.first;
        let (word, literal) = match &self.second {
            None if fills_idle_sources => (idle::filled_word(target, x), x.literal),
            None => (x.word(), x.literal),
            Some(y) => x.paired_with(y),
        };
        encoded.set(x, word, literal);
    }

    /// The length of its encoding, if `bytes` start with that.
    #[inline]
    pub fn size_at_start(
        &self,
        target: &Target,
        fills_idle_sources: bool,
        bytes: &[u8],
    ) -> Option<usize> {
        let mut encoded = Encoded::EMPTY;
        self.encode(target, fills_idle_sources, &mut encoded);
        bytes.starts_with(encoded.bytes()).then_some(encoded.bytes().len())
    }
}
