//! `.if` and its family.

use super::Assembler;
use super::arguments::rest_of_statement;
use super::diagnostic::{Flaw, Step, expect, expect_end, shown};
use super::input::Line;
use crate::expression::Meaning;
use crate::text::Lexer;

pub(super) struct Condition<'a> {
    line: Line<'a>,
    offset: usize,
    is_skipping: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
    has_else: bool,
}

/// What a directive tests. Those that hold a flag test the opposite if it is false.
#[derive(Clone, Copy)]
enum Test {
    Sign(fn(i64) -> bool),
    Defined(bool),
    Blank(bool),
    SameText(bool),
    SameString(bool),
}

const NONZERO: Test = Test::Sign(|value| value != 0);

fn test(directive: &[u8]) -> Option<Test> {
    Some(match directive {
        b".if" | b".ifne" => NONZERO,
        b".ifeq" => Test::Sign(|value| value == 0),
        b".ifge" => Test::Sign(|value| value >= 0),
        b".ifgt" => Test::Sign(|value| value > 0),
        b".ifle" => Test::Sign(|value| value <= 0),
        b".iflt" => Test::Sign(|value| value < 0),
        b".ifdef" => Test::Defined(true),
        b".ifndef" | b".ifnotdef" => Test::Defined(false),
        b".ifb" => Test::Blank(true),
        b".ifnb" => Test::Blank(false),
        b".ifc" => Test::SameText(true),
        b".ifnc" => Test::SameText(false),
        b".ifeqs" => Test::SameString(true),
        b".ifnes" => Test::SameString(false),
        _ => return None,
    })
}

impl<'a> Assembler<'a> {
    #[inline]
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| condition.is_skipping)
    }

    /// Obeys the directive if it is a conditional one, and says whether it is.
    pub(super) fn condition(
        &mut self,
        name: &[u8],
        line: &Line<'a>,
        offset: usize,
        lexer: &mut Lexer,
    ) -> Step<bool> {
        if !matches!(name, [_, b'i' | b'I' | b'e' | b'E', ..]) {
            return Ok(false);
        }
        let name = &*super::directives::lower_case(name);
        let test = if let Some(test) = test(name) {
            let is_settled = self.is_skipping();
            let line = line.clone();
            self.conditions.push(Condition {
                line,
                offset,
                is_skipping: true,
                is_settled,
                has_else: false,
            });
            Some(test)
        } else if matches!(name, b".elseif" | b".else" | b".endif") {
            let misplaced = |what| Flaw::new(offset, format_args!("`{}` {what}", shown(name)));
            let open = self.conditions.last_mut().ok_or_else(|| misplaced("has no `.if`"))?;
            if name == b".endif" {
                self.conditions.pop();
                return expect_end(lexer).map(|()| true);
            }
            open.is_skipping = true;
            if std::mem::replace(&mut open.has_else, name == b".else") {
                return Err(misplaced("cannot follow `.else`"));
            }
            (name == b".elseif").then_some(NONZERO)
        } else {
            return Ok(false);
        };
        let index = self.conditions.len() - 1;
        if !self.conditions[index].is_settled {
            self.symbols.here = self.sections.here();
            let holds = test.map_or(Ok(true), |test| self.holds(test, lexer));
            // After an error, no branch is taken.
            self.conditions[index].is_settled = !matches!(holds, Ok(false));
            self.conditions[index].is_skipping = !holds?;
            expect_end(lexer)?;
        }
        Ok(true)
    }

    fn holds(&self, test: Test, lexer: &mut Lexer) -> Step<bool> {
        Ok(match test {
            Test::Sign(wanted) => wanted(self.number(lexer)?),
            Test::Defined(wanted) => {
                let name = lexer.name().ok_or_else(|| Flaw::expected(lexer, "a symbol"))?;
                let meaning = self.symbols.find(&name).map(|id| self.symbols.meaning(id));
                meaning.is_some_and(|meaning| meaning != Meaning::Undefined) == wanted
            }
            Test::Blank(wanted) => rest_of_statement(lexer, None).is_empty() == wanted,
            Test::SameText(wanted) => {
                let first = rest_of_statement(lexer, Some(b','));
                expect(lexer, ",")?;
                (first == rest_of_statement(lexer, None)) == wanted
            }
            Test::SameString(wanted) => {
                let first = lexer.quoted().ok_or_else(|| Flaw::expected(lexer, "a string"))?;
                expect(lexer, ",")?;
                let second = lexer.quoted().ok_or_else(|| Flaw::expected(lexer, "a string"))?;
                (first == second) == wanted
            }
        })
    }

    pub(super) fn check_conditions_closed(&mut self) {
        if let Some(Condition { line, offset, .. }) = self.conditions.pop() {
            self.report(&line, Flaw::new(offset, "this conditional has no `.endif`"));
        }
    }
}
