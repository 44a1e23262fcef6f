//! Async marks and the waits for them. They stand among instructions, but take no space: wait
//! insertion works out the real waits from them.

use std::fmt;

use gfxc_targets::isa::Op;

use crate::{Inst, Operand};

/// `stages` has a bit for each stage that is meant. Zero means all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// Covers every earlier asynchronous operation of its stages.
    Mark { stages: u16 },
    /// Waits until all but the newest `keep` marks of its stages are done.
    Wait { keep: u16, stages: u16 },
}

impl From<Marker> for Inst {
    fn from(marker: Marker) -> Inst {
        let number = |value: u16| Operand::constant(value.into());
        match marker {
            Marker::Mark { stages } => Inst::new(Op::Asyncmark, &[number(stages)]),
            Marker::Wait { keep, stages } => {
                Inst::new(Op::WaitAsyncmark, &[number(keep), number(stages)])
            }
        }
    }
}

impl Inst {
    #[inline(always)]
    pub fn marker(&self) -> Option<Marker> {
        let number = |position: usize| self.operands()[position].as_constant().unwrap_or(0) as u16;
        match self.op {
            Op::Asyncmark => Some(Marker::Mark { stages: number(0) }),
            Op::WaitAsyncmark => Some(Marker::Wait { keep: number(0), stages: number(1) }),
            _ => None,
        }
    }
}

/// As a comment in assembly.
impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Marker::Mark { stages: 0 } => write!(f, "; asyncmark"),
            Marker::Mark { stages } => write!(f, "; asyncmark({stages})"),
            Marker::Wait { keep, stages: 0 } => write!(f, "; wait_asyncmark({keep})"),
            Marker::Wait { keep, stages } => write!(f, "; wait_asyncmark({keep}, {stages})"),
        }
    }
}
