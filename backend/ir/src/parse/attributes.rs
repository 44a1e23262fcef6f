//! Attributes of parameters and functions, attribute groups, and the denormal modes that they give.

use super::Parser;
use super::instructions::is_opcode;
use crate::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Groups {
    defined: FxHashMap<u64, Arc<[Attribute]>>,
    /// A function's index and a group that it names.
    pub uses: Vec<(usize, u64)>,
}

/// Function attributes as written: spelt out, or by the number of a group.
#[derive(Default)]
pub struct AttributeList {
    pub attributes: Vec<Attribute>,
    pub groups: Vec<u64>,
}

impl Parser<'_> {
    /// Only attributes known to be promises are skipped: any other might change how the value is passed.
    #[inline]
    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        match self.cursor.peek() {
            b'a'..=b'z' | b'"' => self.listed_param_attributes(),
            _ => Ok(ParamAttributes::default()),
        }
    }

    fn listed_param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        // Most arguments of calls have only these.
        self.cursor.eat_text(b"noundef ");
        self.cursor.eat_text(b"nofpclass(nan inf) ");
        loop {
            let start = self.cursor;
            if matches!(start.peek(), b'%' | b'0'..=b'9' | b'<') {
                return Ok(attributes);
            }
            match self.cursor.take_word() {
                b"inreg" => attributes.flags |= ParamFlags::INREG,
                b"noalias" => attributes.flags |= ParamFlags::NOALIAS,
                b"readonly" => attributes.flags |= ParamFlags::READONLY,
                b"writeonly" => attributes.flags |= ParamFlags::WRITEONLY,
                b"readnone" => attributes.flags |= ParamFlags::READNONE,
                b"zeroext" => attributes.flags |= ParamFlags::ZEROEXT,
                b"signext" => attributes.flags |= ParamFlags::SIGNEXT,
                b"nonnull" => attributes.flags |= ParamFlags::NONNULL,
                b"byref" => self.pointee(&mut attributes, ParamFlags::BYREF)?,
                b"byval" => self.pointee(&mut attributes, ParamFlags::BYVAL)?,
                b"sret" => self.pointee(&mut attributes, ParamFlags::SRET)?,
                b"align" => {
                    let parenthesised = self.cursor.eat(b'(');
                    attributes.align = Some(self.alignment()?);
                    if parenthesised {
                        self.cursor.expect(b')')?;
                    }
                }
                b"noundef"
                | b"nocapture"
                | b"captures"
                | b"nofree"
                | b"nofreeobj"
                | b"immarg"
                | b"returned"
                | b"range"
                | b"dereferenceable"
                | b"dereferenceable_or_null"
                | b"nofpclass"
                | b"initializes"
                | b"writable"
                | b"dead_on_unwind"
                | b"dead_on_return"
                | b"elementtype"
                | b"allocalign"
                | b"allocptr"
                | b"noext" => {
                    if self.cursor.peek() == b'(' {
                        self.cursor.skip_brackets(b'(', b')')?;
                    }
                }
                b"inalloca" | b"preallocated" | b"nest" | b"swiftself" | b"swifterror"
                | b"swiftasync" | b"alignstack" => return Err(start.unsupported_word()),
                [] if start.peek() == b'"' => {
                    self.cursor.string()?;
                    if self.cursor.eat(b'=') {
                        self.cursor.string()?;
                    }
                }
                _ => {
                    self.cursor = start;
                    return Ok(attributes);
                }
            }
        }
    }

    fn pointee(&mut self, attributes: &mut ParamAttributes, flag: ParamFlags) -> Result<()> {
        attributes.flags |= flag;
        self.cursor.expect(b'(')?;
        attributes.pointee = Some(self.sized_type()?);
        self.cursor.expect(b')')
    }

    /// Reads one function attribute or group number into `list`, if one comes next. Any keyword will do.
    pub(super) fn function_attribute(&mut self, list: &mut AttributeList) -> Result<bool> {
        let offset = self.cursor.offset();
        let (key, value) = match self.cursor.peek() {
            b'#' if self.cursor.peek_at(1).is_ascii_digit() => {
                self.cursor.advance(1);
                list.groups.push(self.cursor.number()?);
                return Ok(true);
            }
            b'"' => (
                self.string_symbol()?,
                if self.cursor.eat(b'=') { self.string_symbol()? } else { Symbol::EMPTY },
            ),
            b'a'..=b'z' => {
                let key = self.cursor.take_word();
                let value = match self.cursor.peek() {
                    b'(' => self.cursor.skip_brackets(b'(', b')')?,
                    _ if self.cursor.eat(b'=') => self.cursor.take_word(),
                    _ => b"",
                };
                (self.intern(key), self.intern(value))
            }
            _ => return Ok(false),
        };
        list.attributes.push(Attribute { key, value, offset });
        Ok(true)
    }

    /// Skips the function attributes after a call, which end with its line.
    pub(super) fn skip_call_attributes(&mut self) -> Result<()> {
        while self.cursor.peek() != b',' && !self.cursor.starts_line() && !self.at_label() {
            if self.cursor.peek() == b'#' && self.cursor.peek_at(1).is_ascii_digit() {
                self.cursor.sigil_name()?;
            } else if is_opcode(self.cursor.word())
                || !self.function_attribute(&mut AttributeList::default())?
            {
                break;
            }
        }
        Ok(())
    }

    /// `#0 = { ... }`
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        let start = self.cursor;
        self.cursor.expect(b'#')?;
        let number = self.cursor.number()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'{')?;
        let mut list = AttributeList::default();
        while self.cursor.peek() != b'#' && self.function_attribute(&mut list)? {}
        self.cursor.expect(b'}')?;
        match self.groups.defined.insert(number, list.attributes.into()) {
            Some(_) => Err(start.error(format!("attribute group `#{number}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// As in LLVM, a group that is never defined is empty.
    pub(super) fn apply_attribute_groups(&mut self) -> Result<()> {
        for (index, number) in &self.groups.uses {
            let Some(group) = self.groups.defined.get(number).filter(|group| !group.is_empty())
            else {
                continue;
            };
            let function = &mut self.module.functions[*index];
            if function.attributes.len() + group.len() > limits::ATTRIBUTES {
                let message = format!(
                    "this function has more than the limit of {} attributes",
                    limits::ATTRIBUTES
                );
                return Err(Error::new(function.offset, message));
            }
            function.attributes = match &function.attributes[..] {
                [] => group.clone(),
                earlier => [earlier, group].concat().into(),
            };
        }
        for index in 0..self.module.functions.len() {
            let modes = denormal_modes(&self.module, &self.module.functions[index])?;
            let function = &mut self.module.functions[index];
            (function.denormals, function.f32_denormals) = modes;
        }
        Ok(())
    }
}

/// The general mode, and the one for `float`.
fn denormal_modes(module: &Module, function: &Function) -> Result<(Denormals, Denormals)> {
    let (mut general, mut float) = (Denormals::default(), None);
    for attribute in function.attributes.iter() {
        let value = &module.symbols[attribute.value];
        let read = |text: &str, separator| {
            let (output, input) = text.split_once(separator).unwrap_or((text, text));
            let modes = denormal_mode(output).zip(denormal_mode(input));
            let unknown = || {
                Error::new(
                    attribute.offset,
                    format!("unknown denormal mode `{}`", text.escape_debug()),
                )
            };
            modes.map(|(output, input)| Denormals { output, input }).ok_or_else(unknown)
        };
        match &module.symbols[attribute.key] {
            "denormal-fp-math" => general = read(value, ',')?,
            "denormal-fp-math-f32" => float = Some(read(value, ',')?),
            "denormal_fpenv" => {
                for part in value.split(',') {
                    match part.split_once(':') {
                        Some((ty, modes)) if ty.trim() == "float" => {
                            float = Some(read(modes, '|')?)
                        }
                        _ => general = read(part, '|')?,
                    }
                }
            }
            _ => {}
        }
    }
    Ok((general, float.unwrap_or(general)))
}

fn denormal_mode(text: &str) -> Option<DenormalMode> {
    match text.trim() {
        "ieee" | "" => Some(DenormalMode::Ieee),
        "preserve-sign" | "preservesign" => Some(DenormalMode::PreserveSign),
        "positive-zero" | "positivezero" => Some(DenormalMode::PositiveZero),
        "dynamic" => Some(DenormalMode::Dynamic),
        _ => None,
    }
}
