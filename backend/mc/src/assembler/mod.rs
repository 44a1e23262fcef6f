//! Assembles a whole file, in the language of `llvm-mc`.
//!
//! No instruction's size depends on an address, so one pass lays everything out. What refers to
//! a later label is noted, and filled in or made a relocation at the end.

mod arguments;
mod conditions;
mod data;
mod descriptor;
mod diagnostic;
mod directives;
mod fixups;
mod fragment;
mod input;
mod instruction;
mod linkage;
mod listing;
mod macros;
mod metadata;
mod processor;
mod sections;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use gfxc_targets::Target;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use descriptor::{BITS_PREFIX, directives_of};
pub use diagnostic::{Diagnostic, Severity};
pub use fragment::{Fragment, Item, fragment};
pub use listing::Listed;
pub(crate) use metadata::can_be_written;
pub(crate) use processor::VERSIONS;
pub(crate) use sections::ADDRESS_PREFIX;

use crate::expression::{Expr, Fault, SymbolId, Symbols};
use crate::object::Object;
use crate::text::Lexer;
use diagnostic::{Flaw, Step};
use input::{Input, Line};

/// Assembly stops after this many, unless it is to keep going.
const MAX_ERRORS: usize = 100;
/// Symbols, and parts of expressions that wait for one.
const MAX_SYMBOLS: usize = 1 << 23;
/// Padding a branch moves others, which may then need it too. Real code settles in two passes.
const MAX_PASSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// With its modes. `None` leaves it to `.amdgcn_target`.
    pub target: Option<Target>,
    /// The modes of a target that the text names, as in `+cumode`.
    pub features: String,
    /// Where `.include` and `.incbin` look. With none, no file is read.
    pub include_dirs: Vec<PathBuf>,
    /// Symbols to define first.
    pub symbols: Vec<(String, i64)>,
    /// Whether to fill in [`Assembled::listing`].
    pub listing: bool,
    /// Whether to read on after any number of errors.
    pub keep_going: bool,
    /// Whether a branch to a global symbol is left to a linker, as `llvm-mc` leaves it.
    pub for_linker: bool,
}

pub struct Assembled {
    /// Of no use if there are errors.
    pub object: Object,
    /// Every instruction, in the order of the text.
    pub listing: Vec<Listed>,
    /// The file that was given, then those that it includes.
    pub files: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the text was read to its end.
    pub complete: bool,
    /// Whether it stopped because neither the options nor the text name a processor.
    pub lacks_processor: bool,
    /// The first reference to each symbol of the object, for the errors of linking.
    references: FxHashMap<usize, Diagnostic>,
}

impl Assembled {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|found| found.severity == Severity::Error)
    }

    /// Links the object into a file that the runtime can load.
    pub fn code_object(mut self) -> Result<Vec<u8>, Box<Diagnostic>> {
        self.object.code_object().map_err(|error| {
            let place = error.origin.and_then(|symbol| self.references.remove(&(symbol as usize)));
            let place = place.unwrap_or_else(|| Diagnostic::about(&self.files[0]));
            Box::new(Diagnostic { message: error.message, ..place })
        })
    }
}

/// The value of an expression that names no symbol.
pub fn constant(text: &str) -> Option<i64> {
    let mut lexer = Lexer::new(text);
    lexer.integer().filter(|_| lexer.at_end()).map(|value| value as i64)
}

/// `name` is what messages call the text.
pub fn assemble(name: &Path, text: &[u8], options: &Options) -> Assembled {
    let mut padded = FxHashSet::default();
    let mut passes = 0;
    loop {
        passes += 1;
        let mut assembler = Assembler::new(name, text, options, &padded);
        assembler.read_all();
        let faulty = assembler.faulty_branches();
        if faulty.is_empty() || passes == MAX_PASSES {
            return assembler.finish();
        }
        drop(assembler);
        padded.extend(faulty);
    }
}

struct Assembler<'a> {
    options: &'a Options,
    input: Input<'a>,
    processor: processor::Choice<'a>,
    symbols: Symbols,
    attributes: FxHashMap<SymbolId, linkage::Attributes<'a>>,
    sections: sections::Sections,
    macros: macros::Macros<'a>,
    conditions: Vec<conditions::Condition<'a>>,
    /// Every `.amdhsa_kernel` block. The last may be open.
    kernels: Vec<descriptor::Block<'a>>,
    fixups: Vec<fixups::Fixup<'a>>,
    /// The fixups, by index, of the branches that an earlier pass found to need a no-op after them.
    padded: &'a FxHashSet<usize>,
    /// Whether those are the assembler's concern, and not that of whoever lays the code out again.
    pads_branches: bool,
    /// `.amdgcn.next_free_sgpr` and `.amdgcn.next_free_vgpr`.
    register_counts: [SymbolId; 2],
    listing: Vec<Listed>,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    complete: bool,
}

impl<'a> Assembler<'a> {
    fn new(
        name: &Path,
        text: &'a [u8],
        options: &'a Options,
        padded: &'a FxHashSet<usize>,
    ) -> Self {
        let processor = processor::Choice::new(options.target, text);
        let mut symbols = Symbols::new(processor.target);
        let mut define = |name: &str, value| {
            let id = symbols.intern(name.as_bytes());
            symbols.assign(id, Expr::Known(value));
            id
        };
        let register_counts =
            [".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"].map(|name| define(name, 0));
        options.symbols.iter().for_each(|(name, value)| _ = define(name, *value));
        let mut assembler = Assembler {
            options,
            input: Input::new(name, text),
            processor,
            symbols,
            attributes: FxHashMap::default(),
            sections: sections::Sections::new(),
            macros: macros::Macros::default(),
            conditions: Vec::new(),
            kernels: Vec::new(),
            fixups: Vec::new(),
            padded,
            pads_branches: true,
            register_counts,
            listing: Vec::new(),
            diagnostics: Vec::new(),
            errors: 0,
            complete: true,
        };
        assembler.define_version();
        assembler
    }

    fn read_all(&mut self) {
        while let Some(line) = self.next_line() {
            let outcome = self.check_size(&line).and_then(|()| self.statement(&line));
            if let Err(flaw) = outcome {
                self.report_here(&line, flaw);
            }
        }
        if self.complete {
            self.check_conditions_closed();
            self.check_kernel_closed();
        }
    }

    fn check_size(&self, line: &Line) -> Step {
        if self.symbols.size() > MAX_SYMBOLS {
            let message =
                format!("there are more than {MAX_SYMBOLS} symbols and references to them");
            return Err(Flaw::fatal(0, message));
        }
        line.check()
    }

    /// Any number of labels, then an assignment, a macro's use, a directive or an instruction.
    fn statement(&mut self, line: &Line<'a>) -> Step {
        let mut lexer = Lexer::over(line.bytes(), 0, None);
        while !lexer.at_end() && !lexer.sees("#") {
            let start = lexer.offset();
            let name = lexer.name();
            if let Some(name @ [b'.', ..]) = name.as_deref()
                && self.condition(name, line, start, &mut lexer)?
            {
                return Ok(());
            }
            if self.is_skipping() {
                return Ok(());
            }
            self.symbols.here = self.sections.here();
            let Some(name) = name else {
                let number = |lexer: &mut Lexer| {
                    let number = str::from_utf8(lexer.word()).ok()?.parse().ok()?;
                    lexer.eat(":").then_some(number)
                };
                let Some(number) = lexer.attempt(number) else {
                    return self.instruction(line, start);
                };
                let id = self.symbols.next_numbered(number);
                self.label(id, start)?;
                continue;
            };
            match lexer.rest() {
                [b':', ..] if !lexer.sees("::") => {
                    lexer.advance(1);
                    self.label(self.symbols.intern(&name), start)?;
                }
                [b'=', ..] if !lexer.sees("==") => {
                    lexer.advance(1);
                    return self.assign(&name, start, &mut lexer);
                }
                _ => {
                    return match self.macros.named(&name).map(Rc::clone) {
                        Some(found) => self.use_macro(&found, line, start, &mut lexer),
                        None if name[0] == b'.' => self.directive(&name, line, start, &mut lexer),
                        None => self.instruction(line, start),
                    };
                }
            }
        }
        Ok(())
    }

    fn expression(&self, lexer: &mut Lexer) -> Step<Expr> {
        let mut scoped = Lexer::over(lexer.rest(), 0, Some(&self.symbols));
        let outcome = scoped.expression();
        lexer.advance(scoped.offset());
        outcome.map_err(|fault| self.flaw(lexer.offset(), fault))
    }

    /// An expression whose value must be known here.
    fn number(&self, lexer: &mut Lexer) -> Step<i64> {
        let start = lexer.offset();
        self.symbols.number(self.expression(lexer)?).map_err(|fault| self.flaw(start, fault))
    }

    /// Likewise, in a range. `what` names it.
    fn number_in(&self, lexer: &mut Lexer, most: u64, what: &str) -> Step<u64> {
        let (start, value) = (lexer.offset(), self.number(lexer)?);
        let fitting = u64::try_from(value).ok().filter(|&value| value <= most);
        fitting.ok_or_else(|| {
            Flaw::new(start, format!("{what} must be from 0 to {most}, not {value}"))
        })
    }

    fn flaw(&self, offset: usize, fault: Fault) -> Flaw {
        Flaw::new(offset, fault.describe(&self.symbols))
    }

    fn finish(mut self) -> Assembled {
        let mut object = Object::new(self.processor.target, self.processor.version());
        let mut references = FxHashMap::default();
        if self.complete {
            self.require_processor_at_end();
            self.write_descriptors();
            self.place_sections();
            self.trace_expansions();
            let mut table = self.symbol_table();
            references = self.apply_fixups(&mut table);
            object.symbols = table.symbols;
        }
        object.sections = self.sections.all;
        for section in &mut object.sections {
            section.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Assembled {
            object,
            listing: self.listing,
            files: self.input.files,
            diagnostics: self.diagnostics,
            complete: self.complete,
            lacks_processor: self.processor.was_missed,
            references,
        }
    }
}
