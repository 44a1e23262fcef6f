//! Macros, and the repetitions `.rept`, `.irp` and `.irpc`.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Assembler;
use super::arguments::{Substitution, rest_of_statement};
use super::diagnostic::{Flaw, Step, expect_end, shown};
use super::input::{EXPANSION_COST, Kind, Line, too_much_text};
use crate::text::Lexer;

const MAX_PARAMETERS: usize = 256;

#[derive(Default)]
pub(super) struct Macros<'a> {
    defined: FxHashMap<Vec<u8>, Rc<Macro<'a>>>,
    uses: u64,
    /// Whether `.altmacro` is in force.
    pub alternate: bool,
}

pub(super) struct Macro<'a> {
    name: Vec<u8>,
    parameters: Vec<Parameter>,
    body: Line<'a>,
    uses: Cell<u64>,
}

#[derive(Default)]
struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_the_rest: bool,
}

pub(super) struct Repetition<'a> {
    body: Line<'a>,
    /// The parameter of `.irp` or `.irpc`, and its value at each turn.
    parameter: Option<(Vec<u8>, Vec<Vec<u8>>)>,
    turns: std::ops::Range<u64>,
    uses: u64,
}

impl<'a> Macros<'a> {
    #[inline]
    pub fn named(&self, name: &[u8]) -> Option<&Rc<Macro<'a>>> {
        self.defined.get(name)
    }
}

impl Macro<'_> {
    fn position(&self, name: &[u8]) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }
}

fn name(lexer: &mut Lexer, what: &str) -> Step<Vec<u8>> {
    lexer.name().map(Vec::from).ok_or_else(|| Flaw::expected(lexer, what))
}

impl<'a> Assembler<'a> {
    pub(super) fn define_macro(&mut self, start: usize, lexer: &mut Lexer) -> Step {
        let body = self.input.take_block(|directive| match directive {
            b".macro" => 1,
            b".endm" | b".endmacro" => -1,
            _ => 0,
        });
        let body = body.ok_or_else(|| Flaw::fatal(start, "this macro has no `.endm`"))?;
        let (at, name) = (lexer.offset(), name(lexer, "the macro's name")?);
        let mut new = Macro { name, parameters: Vec::new(), body, uses: Cell::new(0) };
        lexer.eat(",");
        while !lexer.at_end() {
            let (at, parameter) = (lexer.offset(), self.parameter(lexer)?);
            let problem = if new.position(&parameter.name).is_some() {
                "another parameter has this name".into()
            } else if new.parameters.last().is_some_and(|last| last.takes_the_rest) {
                "no parameter can follow one that is `:vararg`".into()
            } else if new.parameters.len() == MAX_PARAMETERS {
                format!("a macro can have {MAX_PARAMETERS} parameters")
            } else {
                new.parameters.push(parameter);
                lexer.eat(",");
                continue;
            };
            return Err(Flaw::new(at, problem));
        }
        if self.macros.named(&new.name).is_some() {
            return Err(Flaw::new(
                at,
                format!("the macro `{}` is already defined", shown(&new.name)),
            ));
        }
        self.macros.defined.insert(new.name.clone(), new.into());
        Ok(())
    }

    fn parameter(&self, lexer: &mut Lexer) -> Step<Parameter> {
        let mut parameter = Parameter { name: name(lexer, "a parameter")?, ..Parameter::default() };
        if lexer.eat(":") {
            match { *lexer }.word() {
                b"req" => parameter.is_required = true,
                b"vararg" => parameter.takes_the_rest = true,
                _ => return Err(Flaw::expected(lexer, "`req` or `vararg`")),
            }
            lexer.word();
        }
        if lexer.eat("=") {
            parameter.default = self.argument(lexer)?;
        }
        Ok(parameter)
    }

    pub(super) fn purge_macro(&mut self, lexer: &mut Lexer) -> Step {
        let (at, name) = (lexer.offset(), name(lexer, "a macro's name")?);
        let removed = self.macros.defined.remove(&name).map(drop);
        removed.ok_or_else(|| Flaw::new(at, format!("there is no macro `{}`", shown(&name))))
    }

    pub(super) fn use_macro(
        &mut self,
        used: &Macro<'a>,
        line: &Line<'a>,
        start: usize,
        lexer: &mut Lexer,
    ) -> Step {
        let values = self.macro_arguments(used, lexer)?;
        let value_of = |name: &[u8]| {
            let position = used.position(name)?;
            let given = Some(&values[position]).filter(|value| !value.is_empty());
            Some(given.unwrap_or(&used.parameters[position].default).as_slice())
        };
        let (uses, turn) = (Some(self.macros.uses), used.uses.replace(used.uses.get() + 1));
        self.macros.uses += 1;
        let substitution =
            Substitution { value_of: &value_of, uses, turn, bare_names: self.macros.alternate };
        let text = self.expand(&used.body, &substitution, start)?;
        self.enter(text, Kind::Macro, line, start)
    }

    /// The text given for each parameter, by position or as `name=text`.
    fn macro_arguments(&self, used: &Macro, lexer: &mut Lexer) -> Step<Vec<Vec<u8>>> {
        let (mut values, macro_name) = (vec![Vec::new(); used.parameters.len()], shown(&used.name));
        let mut next = Some(0);
        while !lexer.at_end() {
            let at = lexer.offset();
            let keyword =
                lexer.attempt(|lexer| lexer.name().filter(|_| !lexer.sees("==") && lexer.eat("=")));
            let position = match (&keyword, next) {
                (Some(name), _) => used.position(name).ok_or_else(|| {
                    format!("the macro `{macro_name}` has no parameter `{}`", shown(name))
                }),
                (None, Some(next)) if next < values.len() => Ok(next),
                (None, Some(next)) => {
                    Err(format!("too many arguments: `{macro_name}` takes {next}"))
                }
                (None, None) => Err("an argument after a named one must be named too".into()),
            };
            let position = position.map_err(|message| Flaw::new(at, message))?;
            next = keyword.is_none().then_some(position + 1);
            values[position] = match used.parameters[position].takes_the_rest {
                true => rest_of_statement(lexer, None).to_vec(),
                false => self.argument(lexer)?,
            };
            lexer.eat(",");
        }
        match used
            .parameters
            .iter()
            .zip(&values)
            .find(|(it, value)| it.is_required && value.is_empty())
        {
            Some((missing, _)) => Err(Flaw::expected(
                lexer,
                &format!("a value for `{}` of `{macro_name}`", shown(&missing.name)),
            )),
            None => Ok(values),
        }
    }

    fn expand(
        &mut self,
        body: &Line<'a>,
        substitution: &Substitution,
        start: usize,
    ) -> Step<Line<'a>> {
        if !substitution.bare_names && memchr::memchr(b'\\', body.bytes()).is_none() {
            return Ok(body.clone());
        }
        let text = substitution
            .apply(body.bytes(), self.input.budget)
            .ok_or_else(|| too_much_text(start))?;
        // Reading the body costs time even if little of it is left.
        self.input.spend(body.range.len().saturating_sub(text.len()), start)?;
        Ok(body.replaced(text))
    }

    /// Leaves the innermost macro or repetition.
    pub(super) fn exit_macro(&mut self, start: usize) -> Step {
        let frames = &mut self.input.frames;
        let innermost = frames.iter().rposition(|frame| !matches!(frame.kind, Kind::File));
        let innermost =
            innermost.ok_or_else(|| Flaw::new(start, "`.exitm` is outside any macro"))?;
        self.conditions.truncate(frames[innermost].conditions);
        frames.truncate(innermost);
        Ok(())
    }

    pub(super) fn start_repetition(
        &mut self,
        directive: &[u8],
        line: &Line<'a>,
        start: usize,
        lexer: &mut Lexer,
    ) -> Step {
        let body = self.input.take_block(|directive| match directive {
            b".rept" | b".rep" | b".irp" | b".irpc" => 1,
            b".endr" => -1,
            _ => 0,
        });
        let body = body.ok_or_else(|| Flaw::fatal(start, "this repetition has no `.endr`"))?;
        let (parameter, count) = if directive.starts_with(b".irp") {
            let (name, values) = (name(lexer, "a parameter")?, self.irp_values(directive, lexer)?);
            let count = values.len() as u64;
            (Some((name, values)), count)
        } else {
            (None, self.number_in(lexer, i64::MAX as u64, "the count")?)
        };
        expect_end(lexer)?;
        if count.saturating_mul((body.range.len() + EXPANSION_COST) as u64)
            > self.input.budget as u64
        {
            return Err(too_much_text(start));
        }
        let repetition = Repetition { body, parameter, turns: 0..count, uses: self.macros.uses };
        self.repeat(repetition.into(), line, start)
    }

    fn irp_values(&self, directive: &[u8], lexer: &mut Lexer) -> Step<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        lexer.eat(",");
        if directive == b".irpc" {
            return Ok(self.argument(lexer)?.into_iter().map(|byte| vec![byte]).collect());
        }
        while !lexer.at_end() {
            values.push(self.argument(lexer)?);
            lexer.eat(",");
        }
        while values.pop_if(|last| last.is_empty()).is_some() {}
        Ok(values)
    }

    /// Starts the next turn, if there is one.
    pub(super) fn repeat(
        &mut self,
        mut repetition: Box<Repetition<'a>>,
        caller: &Line<'a>,
        start: usize,
    ) -> Step {
        let Some(turn) = repetition.turns.next() else { return Ok(()) };
        let parameter = repetition.parameter.as_ref();
        let value_of = |name: &[u8]| {
            parameter.filter(|(own, _)| own == name).map(|(_, values)| &*values[turn as usize])
        };
        let (uses, bare_names) =
            (parameter.map(|_| repetition.uses), self.macros.alternate && parameter.is_some());
        let substitution = Substitution { value_of: &value_of, uses, turn, bare_names };
        let text = self.expand(&repetition.body, &substitution, start)?;
        self.enter(text, Kind::Repetition(repetition), caller, start)
    }
}
