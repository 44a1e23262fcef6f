//! The sections, and which of them is being added to.

use object::elf;
use rustc_hash::FxHashMap;

use super::Assembler;
use super::diagnostic::{Flaw, Step, expect, shown};
use crate::expression::Place;
use crate::object::{MAX_DATA, MAX_STORED_DATA, Section};
use crate::text::Lexer;

/// A symbol with this before a section's name gives the address that the section keeps.
pub(crate) const ADDRESS_PREFIX: &str = ".Lgfxc.address";
/// With their relocations, they stay below the section indices that ELF reserves.
const MAX_SECTIONS: usize = 30_000;

pub(super) struct Sections {
    pub all: Vec<Section>,
    indices: FxHashMap<String, usize>,
    current: usize,
    previous: usize,
    pushed: Vec<(usize, usize)>,
    /// The bytes that take room in the file, and those that do not.
    sizes: [u64; 2],
}

impl Sections {
    pub fn new() -> Sections {
        let text = Section { alignment: 4, ..Section::named(".text") };
        let indices = [(text.name.clone(), 0)].into_iter().collect();
        Sections {
            all: vec![text],
            indices,
            current: 0,
            previous: 0,
            pushed: Vec::new(),
            sizes: [0; 2],
        }
    }

    #[inline]
    pub fn here(&self) -> Place {
        Place { section: self.current as u32, offset: self.all[self.current].size }
    }

    #[inline]
    pub fn current(&mut self) -> &mut Section {
        &mut self.all[self.current]
    }

    /// Whether data is thrown away: without the line table, the rest would mislead a debugger.
    pub fn is_debug(&self) -> bool {
        self.all[self.current].name.starts_with(".debug_")
    }

    pub fn switch_to(&mut self, name: &str, start: usize) -> Step {
        let index = match self.indices.get(name) {
            Some(&index) => index,
            None if self.all.len() == MAX_SECTIONS => {
                return Err(Flaw::fatal(
                    start,
                    format!("there are more than {MAX_SECTIONS} sections"),
                ));
            }
            None => {
                self.indices.insert(name.to_owned(), self.all.len());
                self.all.push(Section::named(name));
                self.all.len() - 1
            }
        };
        self.previous = std::mem::replace(&mut self.current, index);
        Ok(())
    }

    pub fn push(&mut self) {
        self.pushed.push((self.current, self.previous));
    }

    pub fn pop(&mut self, start: usize) -> Step {
        let pushed = self
            .pushed
            .pop()
            .ok_or_else(|| Flaw::new(start, "`.popsection` has no `.pushsection`"));
        (self.current, self.previous) = pushed?;
        Ok(())
    }

    /// Adds to another section, and comes back.
    pub fn aside(
        &mut self,
        name: &str,
        start: usize,
        add: impl FnOnce(&mut Sections) -> Step,
    ) -> Step {
        self.push();
        let outcome = self.switch_to(name, start).and_then(|()| add(self));
        self.pop(start).and(outcome)
    }

    pub fn swap(&mut self) {
        std::mem::swap(&mut self.current, &mut self.previous);
    }

    /// Counts `bytes` against the limit on an object's size.
    #[inline]
    fn grow(&mut self, bytes: u64, is_zeros: bool, start: usize) -> Step {
        let size = &mut self.sizes[usize::from(is_zeros)];
        *size = size.saturating_add(bytes);
        if *size <= if is_zeros { MAX_DATA } else { MAX_STORED_DATA } {
            return Ok(());
        }
        let (stored, zeros) = (MAX_STORED_DATA >> 30, MAX_DATA >> 30);
        Err(Flaw::fatal(
            start,
            format!(
                "an object holds up to {stored} GiB of code and data, and {zeros} GiB of zeros"
            ),
        ))
    }

    #[inline]
    pub fn emit(&mut self, bytes: &[u8], start: usize) -> Step {
        self.emit_copies(bytes, 1, start)
    }

    #[inline(always)]
    pub fn emit_copies(&mut self, bytes: &[u8], count: u64, start: usize) -> Step {
        let (size, is_zeros) =
            (count.saturating_mul(bytes.len() as u64), self.current().is_zeros());
        if is_zeros && bytes.iter().any(|&byte| byte != 0) {
            return Err(self.only_zeros(start));
        }
        self.grow(size, is_zeros, start)?;
        let section = self.current();
        section.size += size;
        match count {
            _ if is_zeros => {}
            1 => section.bytes.extend_from_slice(bytes),
            _ => section.bytes.extend(bytes.repeat(count as usize)),
        }
        Ok(())
    }

    pub fn emit_metadata(&mut self, message_pack: &[u8], start: usize) -> Step {
        self.require_contents(start)?;
        self.grow(message_pack.len() as u64, false, start)?;
        self.current().append_metadata(message_pack);
        Ok(())
    }

    pub fn require_contents(&mut self, start: usize) -> Step {
        if self.current().is_zeros() { Err(self.only_zeros(start)) } else { Ok(()) }
    }

    fn only_zeros(&self, start: usize) -> Flaw {
        Flaw::new(start, format!("`{}` can hold only zeros", self.all[self.current].name))
    }

    pub fn raise_alignment(&mut self, alignment: u64, start: usize) -> Step {
        // It costs padding in the file.
        let more = alignment.saturating_sub(self.current().alignment);
        self.current().alignment += more;
        self.grow(more, false, start)
    }
}

fn flags(lexer: &mut Lexer) -> Step<u32> {
    let start = lexer.offset();
    let Some(letters) = lexer.quoted() else {
        let mut flags = 0;
        while lexer.eat("#") {
            flags |= match lexer.word() {
                b"alloc" => elf::SHF_ALLOC,
                b"write" => elf::SHF_WRITE,
                b"execinstr" => elf::SHF_EXECINSTR,
                _ => return Err(Flaw::new(start, "expected `#alloc`, `#write` or `#execinstr`")),
            };
            lexer.eat(",");
        }
        return if flags == 0 {
            Err(Flaw::expected(lexer, "flags, such as \"ax\""))
        } else {
            Ok(flags)
        };
    };
    letters.iter().try_fold(0, |flags, letter| {
        Ok(flags
            | match letter {
                b'a' => elf::SHF_ALLOC,
                b'w' => elf::SHF_WRITE,
                b'x' => elf::SHF_EXECINSTR,
                b'M' => elf::SHF_MERGE,
                b'S' => elf::SHF_STRINGS,
                b'e' => elf::SHF_EXCLUDE,
                // Groups, and hints for a linker that discards sections.
                b'G' | b'?' | b'o' | b'R' => 0,
                _ => {
                    return Err(Flaw::new(
                        start,
                        format!("unknown flag `{}`", letter.escape_ascii()),
                    ));
                }
            })
    })
}

fn kind(lexer: &mut Lexer) -> Step<u32> {
    let start = lexer.offset();
    let _ = lexer.eat("@") || lexer.eat("%");
    Ok(match lexer.quoted().unwrap_or_else(|| lexer.word()) {
        b"nobits" => elf::SHT_NOBITS,
        b"note" => elf::SHT_NOTE,
        b"init_array" => elf::SHT_INIT_ARRAY,
        b"fini_array" => elf::SHT_FINI_ARRAY,
        name if name == b"progbits" || name.starts_with(b"llvm_") => elf::SHT_PROGBITS,
        _ => return Err(Flaw::new(start, "expected a kind of section, such as `@progbits`")),
    })
}

impl Assembler<'_> {
    /// `name[, "flags"[, @kind[, entry size]]]`, and then perhaps a group, which is ignored.
    pub(super) fn section(&mut self, lexer: &mut Lexer) -> Step {
        let start = lexer.offset();
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b",;/\"".contains(&byte);
        let name =
            if lexer.sees("\"") { lexer.name() } else { Some(lexer.take_while(is_plain).into()) };
        let name = name.filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| Flaw::expected(lexer, "the section's name"))?;
        let known = self.sections.all.len();
        self.sections.switch_to(&String::from_utf8_lossy(&name), start)?;
        if !lexer.eat(",") {
            return Ok(());
        }
        let flags = flags(lexer)?;
        let kind = lexer.eat(",").then(|| kind(lexer)).transpose()?;
        let mut entry_size = 0;
        if flags & elf::SHF_MERGE != 0 {
            expect(lexer, ",")?;
            entry_size = self.number_in(lexer, MAX_STORED_DATA, "the size of an entry")?;
        }
        if lexer.eat(",") {
            super::arguments::rest_of_statement(lexer, None);
        }
        let is_new = self.sections.current >= known;
        let section = self.sections.current();
        if is_new {
            (section.kind, section.entry_size) = (kind.unwrap_or(section.kind), entry_size);
            section.flags |= flags;
        } else if flags & !section.flags != 0 || kind.is_some_and(|kind| kind != section.kind) {
            return Err(Flaw::new(
                start,
                format!("`{}` already has another kind or other flags", shown(&name)),
            ));
        }
        Ok(())
    }

    /// Gives sections the addresses that the text asks for.
    pub(super) fn place_sections(&mut self) {
        for index in 0..self.sections.all.len() {
            let name = format!("{ADDRESS_PREFIX}{}", self.sections.all[index].name);
            let Some(id) = self.symbols.find(name.as_bytes()) else { continue };
            match self.symbols.number(self.symbols.reference(id)).map(|address| address as u64) {
                Ok(address @ ..=MAX_DATA) => self.sections.all[index].address = Some(address),
                _ => self.report_file(format!("`{name}` must be a number up to {MAX_DATA:#x}")),
            }
        }
    }
}
