//! A packet that has been fitted to its fields, so that it can be encoded or printed without a second check.

use gfxc_targets::Target;

use crate::fill::Filled;
use crate::{Encoded, Error, Inst, Packet, encode, idle, pair};

pub(crate) struct Checked {
    pub packet: Packet,
    pub fit: Fit,
}

/// The fields of each half of a packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fit {
    pub first: Filled,
    pub second: Option<Filled>,
}

impl Checked {
    /// Chooses the forms that `packet` leaves open.
    pub fn new(target: &Target, packet: &Packet) -> Result<Checked, Error> {
        let mut first = packet.first;
        let Some(second) = &packet.second else {
            let filled = encode::settle(target, &mut first)?;
            return Ok(Checked::single(first, filled));
        };
        let [x, y] = pair::settle(target, &first, second)?;
        Ok(Checked { packet: *packet, fit: Fit { first: x, second: Some(y) } })
    }

    #[inline]
    pub fn single(inst: Inst, filled: Filled) -> Checked {
        Checked { packet: inst.into(), fit: Fit { first: filled, second: None } }
    }

    pub fn pair(
        target: &Target,
        (first, x): (Inst, Filled),
        (second, y): (Inst, Filled),
    ) -> Result<Checked, Error> {
        pair::check(target, (&first, &x), (&second, &y))?;
        Ok(Checked {
            packet: Packet { first, second: Some(second) },
            fit: Fit { first: x, second: Some(y) },
        })
    }
}

impl Fit {
    /// As LLVM 24 encodes it if `fills_idle_sources`, and otherwise as LLVM 22 does.
    #[inline]
    pub fn encoded_for(&self, target: &Target, fills_idle_sources: bool) -> Encoded {
        match &self.first {
            x if fills_idle_sources && self.second.is_none() => {
                Encoded::new(x, idle::filled_word(target, x), x.literal)
            }
            _ => self.encoded(),
        }
    }

    #[inline]
    pub fn encoded(&self) -> Encoded {
        let x = &self.first;
        match &self.second {
            None => Encoded::new(x, x.word(), x.literal),
            Some(y) => Encoded::new(x, x.word() | y.word(), x.literal.or(y.literal)),
        }
    }
}
