//! Prints one wave's steps: each instruction, and the registers that it wrote.

use std::fmt::Write as _;
use std::io;

use gfxc_mc::Reg;
use gfxc_targets::isa::RegisterFile;

use crate::ErrorKind;
use crate::bits::lanes_of;
use crate::code::{Listing, Step};
use crate::error::Result;
use crate::object::Allocation;
use crate::wave::{EXEC, Wave};

/// The lanes shown of a register that is not the same in all.
const MOST_LANES: usize = 4;

pub(crate) struct Trace<'a> {
    /// Counted through the whole grid.
    pub wave: u64,
    pub out: &'a mut dyn io::Write,
}

impl Trace<'_> {
    /// Writes the line for `step`, which `wave` has just taken at `place`.
    pub fn line(
        &mut self,
        listing: &Listing,
        allocation: &Allocation,
        wave: &Wave,
        place: u64,
        step: &Step,
    ) -> Result<()> {
        let text = listing.text_at(place).unwrap_or_default();
        let mut line = format!("{:<16} {text:<52}", listing.object.describe(place));
        for inst in std::iter::once(&step.packet.first).chain(&step.packet.second) {
            for reg in inst.writes(&listing.target) {
                let start = allocation.locate(reg)?;
                for (offset, index) in (0..reg.dwords).zip(start..) {
                    let value = match reg.is_vector() {
                        true => lanes(wave, index),
                        false => format!("{:#x}", wave.scalars[index]),
                    };
                    let _ = write!(line, " {}={value}", name(reg.part(offset, 1)));
                }
            }
        }
        writeln!(self.out, "{}", line.trim_end()).map_err(|error| {
            ErrorKind::Trace.error(format_args!("cannot write the trace: {error}"))
        })
    }
}

/// The name of one 32-bit register.
pub(crate) fn name(reg: Reg) -> String {
    match reg.file {
        RegisterFile::Sgpr => format!("s{}", reg.index),
        RegisterFile::Vgpr => format!("v{}", reg.index),
        RegisterFile::Agpr => format!("a{}", reg.index),
        RegisterFile::Ttmp => format!("ttmp{}", reg.index),
        RegisterFile::Scc | RegisterFile::M0 => reg.file.name().to_owned(),
        file => format!("{}_{}", file.name(), if reg.index == 0 { "lo" } else { "hi" }),
    }
}

/// The active lanes of a vector register.
fn lanes(wave: &Wave, index: usize) -> String {
    let values: Vec<_> = lanes_of(wave.mask(EXEC)).map(|lane| wave.lane(index, lane)).collect();
    if let Some(first) = values.first().filter(|&first| values.iter().all(|value| value == first)) {
        return format!("{first:#x}");
    }
    let shown: Vec<_> = values.iter().take(MOST_LANES).map(|value| format!("{value:#x}")).collect();
    format!("[{}{}]", shown.join(" "), if values.len() > MOST_LANES { " ..." } else { "" })
}
