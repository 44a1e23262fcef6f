//! Something doubtful that did not stop a compilation.

use std::fmt;

use crate::Error;

/// What is doubtful, and where. It displays as `LINE:COLUMN: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning(Error);

impl Warning {
    /// For a person to read, without the place. The wording may change between releases.
    pub fn message(&self) -> &str {
        self.0.message()
    }

    /// The line of the text, from 1.
    pub fn line(&self) -> usize {
        self.0.line().unwrap_or(1)
    }

    /// The column in that line, from 1, in characters.
    pub fn column(&self) -> usize {
        self.0.column().unwrap_or(1)
    }

    /// In the order of the text, and once each, however often their code was inlined.
    pub(crate) fn all(
        source: &[u8],
        found: &mut Vec<gfxc_ir::Error>,
    ) -> impl Iterator<Item = Warning> {
        found.sort_by_key(|warning| warning.offset);
        found.dedup();
        found
            .iter()
            .take(gfxc_ir::limits::WARNINGS)
            .map(|warning| Warning(Error::at(source, warning)))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
