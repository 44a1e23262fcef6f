//! The protocol's ways to name a place: `file:` URIs, and columns that count UTF-16 units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use gfxc_tdl::File;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value as Json, json};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn path_of(uri: &str) -> Option<PathBuf> {
    let after_scheme = uri.strip_prefix("file://")?;
    let path = percent_decode_str(&after_scheme[after_scheme.find('/')?..]).decode_utf8().ok()?;
    // On Windows the drive's letter comes after that slash.
    Some(path[usize::from(cfg!(windows))..].into())
}

pub fn uri_of(path: &Path) -> String {
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches(['/', '?']), ESCAPED))
}

/// A position past the end of its line, or of the file, means that end.
pub fn offset(file: &File, position: &Json) -> usize {
    let number = |key: &str| position[key].as_u64().unwrap_or(0) as usize;
    let (line, mut units) = (file.line(number("line")), 0);
    let found = file.text()[line.clone()].char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > number("character")
    });
    found.map_or(line.end, |(index, _)| line.start + index)
}

pub fn range(file: &File, bytes: Range<usize>) -> Json {
    let position = |offset: usize| {
        let line = file.line_of(offset);
        let character = file.text()[file.line(line).start..offset].encode_utf16().count();
        json!({"line": line, "character": character})
    };
    json!({"start": position(bytes.start), "end": position(bytes.end)})
}
