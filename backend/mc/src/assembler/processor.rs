//! Settles the processor and the code object version, from the options and from the text.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use gfxc_targets::{Processor, Switch, Target};

use super::Assembler;
use super::data::string;
use super::diagnostic::{Flaw, Step, shown};
use crate::expression::Expr;
use crate::object::with_settings;
use crate::text::Lexer;

/// The code object versions whose descriptors and metadata are written this way.
pub(crate) const VERSIONS: RangeInclusive<u32> = 4..=6;
const NO_PROCESSOR: &str =
    "no processor is named: give one (`--mcpu`), or start with `.amdgcn_target`";

pub(super) struct Choice<'a> {
    /// Any processor, until one is named.
    pub target: Target,
    is_named: bool,
    pub was_missed: bool,
    /// Whether the text names its target as LLVM 24 does, and so gets the bytes that that gives.
    pub fills_idle_sources: bool,
    version: Option<u32>,
    text: &'a [u8],
    other_waves: OnceCell<Option<Target>>,
}

impl<'a> Choice<'a> {
    pub fn new(given: Option<Target>, text: &'a [u8]) -> Choice<'a> {
        let any = || Target::new(Processor::all().next().expect("a processor is described"));
        let (target, is_named) = (given.unwrap_or_else(any), given.is_some());
        Choice {
            target,
            is_named,
            was_missed: false,
            fills_idle_sources: false,
            version: None,
            text,
            other_waves: OnceCell::new(),
        }
    }

    pub fn version(&self) -> u32 {
        self.version.unwrap_or(self.target.facts().min_code_object_version)
    }

    #[inline]
    pub fn require(&mut self, offset: usize) -> Step<Target> {
        self.was_missed = !self.is_named;
        if self.is_named { Ok(self.target) } else { Err(Flaw::fatal(offset, NO_PROCESSOR)) }
    }

    /// The target with its other wave size, if a descriptor asks for that. Descriptors follow the
    /// code that they describe, so this looks ahead.
    pub fn other_waves(&self) -> Option<Target> {
        const DIRECTIVE: &str = ".amdhsa_wavefront_size32";
        *self.other_waves.get_or_init(|| {
            let wanted = i128::from(!self.target.wave32());
            let mut places = memchr::memmem::find_iter(self.text, DIRECTIVE);
            let value = |at: usize| {
                let line = self.text[at + DIRECTIVE.len()..].split(|&byte| byte == b'\n').next()?;
                Lexer::over(line, 0, None).integer()
            };
            let is_asked = places.any(|at| value(at) == Some(wanted));
            self.target.with(Switch::Wave32, wanted == 1).ok().filter(|_| is_asked)
        })
    }
}

/// A triple with four parts, then a target id: `amdgcn-amd-amdhsa--gfx942:xnack-`.
fn parse_target(text: &str) -> Result<Target, String> {
    let id = text.splitn(5, '-').nth(4).ok_or("expected a triple, `--` and a processor")?;
    let target = id.parse::<Target>().map_err(|error| error.to_string())?;
    let triple = text[..text.len() - id.len()].trim_end_matches('-');
    match target.processor().accepts_triple(triple) {
        true => Ok(target),
        false => {
            Err(format!("the triple `{triple}` is not supported, only `{}`", target.facts().triple))
        }
    }
}

impl Assembler<'_> {
    pub(super) fn name_target(&mut self, lexer: &mut Lexer) -> Step {
        let start = lexer.offset();
        let text = shown(&string(lexer)?).to_string();
        let named = parse_target(&text).map_err(|message| Flaw::fatal(start, message))?;
        let known = match self.processor.is_named {
            true => self.processor.target,
            false => {
                let default = Target::new(named.processor());
                default
                    .with_features(&self.options.features)
                    .map_err(|error| Flaw::fatal(start, error))?
            }
        };
        let both = with_settings(known, &named).filter(|_| known.processor() == named.processor());
        let conflict =
            || Flaw::fatal(start, format!("the file is for {named}, but the processor is {known}"));
        self.processor.target = both.ok_or_else(conflict)?;
        self.processor.is_named = true;
        self.processor.fills_idle_sources = text.starts_with(named.facts().versioned_architecture);
        self.define_version();
        Ok(())
    }

    pub(super) fn name_version(&mut self, lexer: &mut Lexer) -> Step {
        let (start, version) = (lexer.offset(), self.number(lexer)?);
        let known = u32::try_from(version).ok().filter(|version| VERSIONS.contains(version));
        self.processor.version = Some(known.ok_or_else(|| {
            let (first, last) = VERSIONS.into_inner();
            Flaw::new(
                start,
                format!("code object version {version} is not supported, only {first} to {last}"),
            )
        })?);
        Ok(())
    }

    /// Defines the symbols that hold the parts of the processor's number.
    pub(super) fn define_version(&mut self) {
        if !self.processor.is_named {
            return;
        }
        self.symbols.target = self.processor.target;
        let (major, rest) = self.processor.target.processor().version();
        let digit =
            |index| rest.chars().nth(index).and_then(|digit| digit.to_digit(16)).unwrap_or(0);
        let parts = [
            (".amdgcn.gfx_generation_number", major.parse().unwrap_or(0)),
            (".amdgcn.gfx_generation_minor", digit(0)),
            (".amdgcn.gfx_generation_stepping", digit(1)),
        ];
        for (name, value) in parts {
            self.symbols.assign(self.symbols.intern(name.as_bytes()), Expr::Known(value.into()));
        }
    }

    pub(super) fn require_processor_at_end(&mut self) {
        let (target, version) = (self.processor.target, self.processor.version());
        let oldest = target.facts().min_code_object_version;
        if let Err(flaw) = self.processor.require(0) {
            self.report_file(flaw.message);
        } else if target.facts().generic_version > 0 && version < oldest {
            self.report_file(format!("{target} needs code object version {oldest}, not {version}"));
        }
    }
}
