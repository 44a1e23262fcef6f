//! Turns each ARG of the command line into a kernel's argument.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gfxc::sim::Argument;

use super::element::Element;
use super::npy;
use crate::failure::Failure;
use crate::files;

/// What `files::read` takes.
const MAX_BUFFER_BYTES: usize = gfxc_ir::limits::SOURCE_BYTES;

/// What is needed to print and to save a buffer.
pub struct Origin {
    /// The name of its file, without any folder.
    pub name: PathBuf,
    /// What comes before its bytes in that file.
    pub header: Vec<u8>,
    pub element: Element,
    /// It was spelt out on the command line.
    pub is_made: bool,
}

type Parsed = (Argument, Option<Origin>);

/// `number` counts from 1.
pub fn parse(number: usize, argument: &OsStr) -> Result<Parsed, Failure> {
    let text = argument.to_str().unwrap_or("");
    let wrong = |problem: String| Failure::usage(format!("argument {number}, `{text}`: {problem}"));
    let (head, values) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
    let is_count = |digits: &str| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    let made = head.split_once('x').filter(|(_, count)| is_count(count));
    let made = made.and_then(|(name, count)| Some((Element::named(name)?, count)));
    match (Element::named(head), made, values) {
        (_, _, Some(bytes)) if head == "lds" => match bytes.parse() {
            Ok(bytes) => Ok((Argument::Lds(bytes), None)),
            Err(_) => Err(wrong("give a number of bytes".to_owned())),
        },
        (Some(element), _, Some(values)) => {
            let values = numbers(element, values).map_err(wrong)?;
            Ok((Argument::Value(pack(element, values.into_iter())), None))
        }
        (_, Some((element, count)), _) if values.is_some() || !Path::new(text).is_file() => {
            let bytes = make(element, count, values.unwrap_or("0")).map_err(wrong)?;
            let header = npy::header(element, bytes.len() / element.bytes());
            let name = format!("arg{number}.npy").into();
            Ok((Argument::Buffer(bytes), Some(Origin { name, header, element, is_made: true })))
        }
        _ if !Path::new(argument).exists() && (values.is_some() || text.parse::<f64>().is_ok()) => {
            Err(wrong("it is neither a file nor a typed value such as u32:7 or f32:0.5".to_owned()))
        }
        _ => read(Path::new(argument)),
    }
}

fn numbers(element: Element, list: &str) -> Result<Vec<u64>, String> {
    let number = |text: &str| {
        element.parse(text.trim()).ok_or_else(|| format!("`{text}` is not a number of that type"))
    };
    list.split(',').map(number).collect()
}

fn pack(element: Element, values: impl Iterator<Item = u64>) -> Vec<u8> {
    values.flat_map(|bits| bits.to_le_bytes().into_iter().take(element.bytes())).collect()
}

fn make(element: Element, count: &str, values: &str) -> Result<Vec<u8>, String> {
    let Some(count) =
        count.parse().ok().filter(|&count| count <= MAX_BUFFER_BYTES / element.bytes())
    else {
        return Err(format!("a buffer holds at most {} MiB", MAX_BUFFER_BYTES >> 20));
    };
    match (
        &numbers(element, values.strip_suffix("..").unwrap_or(values))?[..],
        values.ends_with(".."),
    ) {
        (&[first], true) => {
            Ok(pack(element, (0..count).map(|steps| element.advance(first, steps))))
        }
        (_, true) => Err("give one number before `..`".to_owned()),
        (list, _) if list.len() > count.max(1) => {
            Err(format!("{} values are too many", list.len()))
        }
        (list, _) => Ok(pack(element, list.iter().copied().cycle().take(count))),
    }
}

fn read(path: &Path) -> Result<Parsed, Failure> {
    let wrong =
        |problem: &str| Failure::input(format!("cannot use `{}`: {problem}", path.display()));
    let mut bytes = files::read(path)?;
    if bytes.len() > MAX_BUFFER_BYTES {
        return Err(wrong(&format!("a buffer holds at most {} MiB", MAX_BUFFER_BYTES >> 20)));
    }
    let (start, element) = match path.extension() {
        Some(ending) if ending.eq_ignore_ascii_case("npy") => npy::read(&bytes).map_err(wrong)?,
        _ => (0, None),
    };
    let header = bytes.drain(..start).collect();
    let element = element.unwrap_or(Element::Unsigned(if bytes.len() % 4 == 0 { 4 } else { 1 }));
    let name = path.file_name().unwrap_or_default().into();
    Ok((Argument::Buffer(bytes), Some(Origin { name, header, element, is_made: false })))
}
