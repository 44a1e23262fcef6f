//! Says where an instruction is: on a line of assembly, or at an offset from a symbol.

use std::fmt;

use gfxc_mc::assembler::Assembled;
use gfxc_mc::object::{Decoded, Object};
use gfxc_mc::{Numbered, print_packet};
use gfxc_sync::check::{Finding, Listing, Source};

pub struct Places<'a> {
    /// What messages call the input.
    name: &'a str,
    object: &'a Object,
    text: Option<(&'a Assembled, Listing<'a>, Source<'a>)>,
}

/// One instruction of a finding.
pub struct Place<'a> {
    pub file: String,
    pub line: Option<u32>,
    pub symbol: &'a str,
    /// From the symbol. Negative for a subroutine that comes before its caller.
    pub offset: i64,
    pub instruction: String,
}

impl<'a> Places<'a> {
    pub fn in_object(name: &'a str, object: &'a Object) -> Self {
        Places { name, object, text: None }
    }

    pub fn in_assembly(name: &'a str, assembled: &'a Assembled, text: &'a [u8]) -> Self {
        let text = Some((assembled, Listing::new(assembled), Source::new(text)));
        Places { name, object: &assembled.object, text }
    }

    /// The file of the instruction at `offset` in `section`, and its line if it has one.
    pub fn line(&self, section: usize, offset: u64) -> (String, Option<u32>) {
        let Some((assembled, listing, _)) = &self.text else { return (self.name.into(), None) };
        match listing.at(section, offset) {
            Some(listed) if listed.file > 0 => {
                (assembled.files[listed.file].display().to_string(), Some(listed.line))
            }
            listed => (self.name.into(), listed.map(|listed| listed.line)),
        }
    }

    pub fn of<'f>(&self, finding: &'f Finding, offset: u64) -> Place<'f> {
        let ((file, line), (symbol, start)) =
            (self.line(finding.section, offset), &finding.function);
        let instruction =
            self.written(finding.section, offset).unwrap_or_else(|| self.decoded(finding, offset));
        Place { file, line, symbol, offset: offset.wrapping_sub(*start) as i64, instruction }
    }

    /// The text of the main file, unless a macro has put arguments into it.
    fn written(&self, section: usize, offset: u64) -> Option<String> {
        let (_, listing, source) = self.text.as_ref()?;
        let listed =
            listing.at(section, offset).filter(|listed| listed.file == 0 && !listed.expanded)?;
        let text = String::from_utf8_lossy(&source.text[source.statement(listed)?]);
        let code = text.split(';').next()?.split("//").next()?;
        Some(code.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn decoded(&self, finding: &Finding, offset: u64) -> String {
        let bytes = &self.object.sections[finding.section].bytes[offset as usize..];
        let mut text = String::new();
        let packet = Decoded::new(&finding.target, bytes, offset).packet;
        match packet.map(|packet| print_packet(&finding.target, &packet, &Numbered, &mut text)) {
            Some(Ok(())) => text,
            _ => format!(
                ".long {:#010x}",
                bytes.first_chunk().map_or(0, |word| u32::from_le_bytes(*word))
            ),
        }
    }
}

impl Place<'_> {
    /// Within its file.
    pub fn position(&self) -> String {
        let sign = if self.offset < 0 { '-' } else { '+' };
        match self.line {
            Some(line) => line.to_string(),
            None => format!("{}{sign}{:#x}", self.symbol, self.offset.unsigned_abs()),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.position())
    }
}
