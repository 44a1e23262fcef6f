//! Metadata definitions, operands and attachments. Debug information is skipped unread.

use super::Parser;
use super::cursor::Name;
use crate::*;

impl Parser<'_> {
    /// `!7 = ...` or `!name = !{...}`
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let start = self.cursor;
        let name = self.cursor.sigil_name()?;
        self.cursor.expect(b'=')?;
        self.cursor.eat_word("distinct");
        let node = self.metadata_node()?;
        if let Name::Text(name) = name {
            let entry = (self.intern(&name), self.add_metadata(node));
            self.module.named_metadata.push(entry);
            return Ok(());
        }
        match self.numbered_metadata.get(&name) {
            Some(md) if self.undefined_metadata.remove(&md).is_some() => {
                self.module.metadata[md.index()] = node
            }
            Some(_) => return Err(start.error(format!("metadata `!{name}` is defined twice"))),
            None => {
                let md = self.add_metadata(node);
                self.numbered_metadata.insert(name, md);
            }
        }
        Ok(())
    }

    fn add_metadata(&mut self, metadata: Metadata) -> Md {
        if metadata == Metadata::Ignored {
            return Md::NONE;
        }
        self.module.metadata.push(metadata);
        Md::new(self.module.metadata.len() - 1)
    }

    /// `!{...}`, or a specialised node such as `!DILocation(...)`.
    fn metadata_node(&mut self) -> Result<Metadata> {
        let start = self.cursor;
        self.cursor.expect(b'!')?;
        if self.cursor.eat(b'{') {
            return Ok(Metadata::Node(self.list(b'}', Self::metadata)?.into()));
        }
        if !self.cursor.take_word().first().is_some_and(u8::is_ascii_uppercase) {
            return Err(start.expected("a metadata node"));
        }
        self.cursor.skip_brackets(b'(', b')')?;
        Ok(Metadata::Ignored)
    }

    /// A member of a node, an attachment, or what follows the type `metadata`.
    pub(super) fn metadata(&mut self) -> Result<Md> {
        let metadata = match (self.cursor.peek(), self.cursor.peek_at(1)) {
            (b'!', b'0'..=b'9') => return self.metadata_reference(),
            (b'!', b'"') => {
                self.cursor.advance(1);
                Metadata::String(self.string_symbol()?)
            }
            (b'!', _) => self.nested(Self::metadata_node)?,
            _ if self.cursor.eat_word("null") => Metadata::Ignored,
            _ => {
                let ty = self.sized_type()?;
                match self.cursor.peek() {
                    b'%' => self.cursor.sigil_name().map(|_| Metadata::Ignored)?,
                    _ => Metadata::Const(self.constant(ty)?),
                }
            }
        };
        Ok(self.add_metadata(metadata))
    }

    fn metadata_reference(&mut self) -> Result<Md> {
        let offset = self.cursor.offset();
        let name = self.cursor.sigil_name()?;
        Ok(self.numbered_metadata.get(&name).unwrap_or_else(|| {
            let md = self.add_metadata(Metadata::Node(Box::default()));
            self.numbered_metadata.insert(name, md);
            self.undefined_metadata.insert(md, offset);
            md
        }))
    }

    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        if self.cursor.peek() == b'!' && self.cursor.peek_at(1).is_ascii_digit() {
            self.cursor.sigil_name().map(drop)
        } else {
            self.metadata().map(drop)
        }
    }

    /// The `, !kind !node` pairs after an instruction.
    pub(super) fn attachments(&mut self, inst: &mut Inst) -> Result<()> {
        while self.cursor.eat(b',') {
            if self.cursor.eat_text(b"!dbg ") {
                self.skip_metadata()?;
                continue;
            }
            self.cursor.expect(b'!')?;
            match self.cursor.take_word() {
                b"fpmath" => inst.fpmath = self.metadata()?,
                b"noalias.addrspace" => inst.noalias_addrspace = self.metadata()?,
                b"mmra" => inst.mmra = self.metadata()?,
                kind => {
                    let known = ATTACHMENT_FLAGS.iter().find(|(name, _)| name.as_bytes() == kind);
                    inst.flags |= known.map_or(Flags::empty(), |&(_, flag)| flag);
                    self.skip_metadata()?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_metadata_defined(&self) -> Result<()> {
        let Some(&offset) = self.undefined_metadata.values().min() else { return Ok(()) };
        let name = self.cursor.at(offset).sigil_name()?;
        Err(Error::new(offset, format!("metadata `!{name}` is not defined")))
    }
}
