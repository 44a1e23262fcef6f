//! Random programs of marks. Their counts must be those that walking every path calls for, and
//! those of LLVM 24.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use gfxc_tests::{run_with_input, shared};

use crate::listing::functions;
use crate::marks::{WITH_MARKS, counts, program};
use crate::{assembly, is_full};

const MOST_KEPT: usize = 3;
/// The first of the random numbers that choose each.
const MARK: u32 = 6;
const WAIT: u32 = 10;

enum Statement {
    Load,
    Store,
    Mark,
    /// Its number in the program, and the marks that it keeps.
    Wait(usize, usize),
    If(Vec<Statement>, Vec<Statement>),
    Loop(Vec<Statement>),
}

struct Maker {
    random: Rng,
    words: String,
    waits: usize,
    has_loops: bool,
    /// Keeps clear of where LLVM differs: each mark follows a load of its own, some stay queued,
    /// and there is no `else`.
    is_tidy: bool,
}

impl Maker {
    fn say(&mut self, word: &str) {
        write!(self.words, "{word} ").unwrap();
    }

    /// Says `word` first.
    fn block(&mut self, word: &str, depth: u32) -> Vec<Statement> {
        self.say(word);
        let length = if depth == 0 { self.random.u32(6..14) } else { self.random.u32(1..6) };
        let opening = if self.is_tidy && depth == 0 { 1 } else { 0 };
        let mut block = Vec::new();
        for at in 0..length {
            let choices = if depth == 2 { 12 } else { 13 + u32::from(self.has_loops) };
            let choice = if at < opening { MARK } else { self.random.u32(..choices) };
            if self.is_tidy && (MARK..WAIT).contains(&choice) {
                block.push(self.statement(0, depth));
            }
            block.push(self.statement(choice, depth));
        }
        block
    }

    fn statement(&mut self, choice: u32, depth: u32) -> Statement {
        let keep = self.random.usize(usize::from(self.is_tidy)..=MOST_KEPT);
        let (statement, last_word) = match choice {
            0..5 => (Statement::Load, "A".to_owned()),
            5 => (Statement::Store, "O".to_owned()),
            MARK..WAIT => (Statement::Mark, "M".to_owned()),
            WAIT..12 => {
                self.waits += 1;
                (Statement::Wait(self.waits - 1, keep), format!("W{keep}"))
            }
            12 if self.is_tidy => {
                (Statement::If(self.block("if", depth + 1), Vec::new()), "end".to_owned())
            }
            12 => (
                Statement::If(self.block("if", depth + 1), self.block("else", depth + 1)),
                "end".to_owned(),
            ),
            _ => (Statement::Loop(self.block("do", depth + 1)), "end".to_owned()),
        };
        self.say(&last_word);
        statement
    }
}

/// One path so far: how many operations follow the newest load, and the one that each mark covers,
/// newest first. `None` is an operation that is known to be done.
type Path = (Option<u32>, VecDeque<Option<u32>>);

/// Runs a program along every path, with the counts that it was given.
struct Walk<'a> {
    counts: &'a [Option<u32>],
    stores_count: bool,
    /// Ages from this one up are all the same to every wait.
    oldest: u32,
    is_safe: bool,
}

impl Walk<'_> {
    fn run(&mut self, block: &[Statement], mut paths: BTreeSet<Path>) -> BTreeSet<Path> {
        for statement in block {
            paths = match statement {
                Statement::If(yes, no) => &self.run(yes, paths.clone()) | &self.run(no, paths),
                Statement::Loop(body) => {
                    let mut all = BTreeSet::new();
                    while !paths.is_empty() {
                        paths = &self.run(body, paths) - &all;
                        all.extend(paths.iter().cloned());
                    }
                    all
                }
                _ => paths.into_iter().map(|path| self.step(statement, path)).collect(),
            };
        }
        paths
    }

    fn step(&mut self, statement: &Statement, (mut last, mut marks): Path) -> Path {
        let mut change = |how: &dyn Fn(u32) -> Option<u32>| {
            marks.iter_mut().chain([&mut last]).for_each(|age| *age = age.and_then(how));
        };
        let older = |age: u32| Some(self.oldest.min(age + 1));
        match *statement {
            Statement::Load => {
                change(&older);
                last = Some(0);
            }
            Statement::Store if self.stores_count => change(&older),
            Statement::Mark => {
                marks.push_front(last);
                marks.truncate(MOST_KEPT + 1);
            }
            Statement::Wait(number, keep) => {
                let age = marks.get(keep).copied().flatten();
                let count = self.counts[number].unwrap_or(u32::MAX);
                self.is_safe &= age.is_none_or(|age| age >= count);
                marks.truncate(keep);
                marks
                    .iter_mut()
                    .chain([&mut last])
                    .for_each(|age| *age = age.filter(|&age| age < count));
            }
            _ => {}
        }
        (last, marks)
    }
}

fn programs(seed: usize, is_tidy: bool) -> Vec<(Vec<Statement>, String)> {
    let mut maker = Maker {
        random: Rng::with_seed(seed as u64),
        words: String::new(),
        waits: 0,
        has_loops: false,
        is_tidy,
    };
    let make = |number: u32| {
        (maker.waits, maker.has_loops) = (0, number.is_multiple_of(2));
        (maker.block("", 0), std::mem::take(&mut maker.words))
    };
    (0..if is_full() { 200 } else { 15 }).map(make).collect()
}

fn module(processor: &str, programs: &[(Vec<Statement>, String)]) -> String {
    programs
        .iter()
        .enumerate()
        .map(|(number, (_, words))| program(processor, number, words))
        .collect()
}

fn counts_of(body: &[&str], words: &str) -> Vec<Option<u32>> {
    counts(body, words).into_iter().map(|counts| counts.into_values().min()).collect()
}

fn is_safe(processor: &str, program: &[Statement], counts: &[Option<u32>]) -> bool {
    let oldest = counts.iter().flatten().copied().max().unwrap_or(0);
    let mut walk =
        Walk { counts, stores_count: processor.starts_with("gfx9"), oldest, is_safe: true };
    walk.run(program, [Path::default()].into());
    walk.is_safe
}

/// The waits that could be weaker, each by itself.
fn slack(processor: &str, program: &[Statement], counts: &[Option<u32>]) -> Vec<usize> {
    let can_be_weaker = |&wait: &usize| {
        let mut weaker = counts.to_vec();
        weaker[wait] = counts[wait].map(|count| count + 1);
        weaker != counts && is_safe(processor, program, &weaker)
    };
    (0..counts.len()).filter(can_be_weaker).collect()
}

#[test]
fn every_count_is_the_largest_that_is_safe() {
    let mut report = String::new();
    for (seed, processor) in WITH_MARKS.into_iter().enumerate() {
        let programs = programs(seed, false);
        let ours = assembly(&module(processor, &programs), (processor, ""));
        for ((program, words), body) in programs.iter().zip(functions(&ours)) {
            let ours = counts_of(&body, words);
            let (is_safe, slack) =
                (is_safe(processor, program, &ours), slack(processor, program, &ours));
            // After a loop, a wait may stay for what a wait in the loop has come to cover.
            if !is_safe || !(slack.is_empty() || words.contains("do")) {
                writeln!(
                    report,
                    "{processor}: {words}\n  {ours:?}, safe: {is_safe}, too strong: {slack:?}"
                )
                .unwrap();
            }
        }
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn counts_agree_with_llvm_24() {
    let Some(llc24) = shared::llc24() else { return };
    let mut report = String::new();
    for (seed, processor) in ["gfx950", "gfx1030", "gfx1250"].into_iter().enumerate() {
        let programs = programs(100 + seed, true);
        let ir = module(processor, &programs);
        let theirs = run_with_input(
            Command::new(&llc24).args([&format!("-mcpu={processor}"), "-"]),
            ir.as_bytes(),
        );
        let (ours, theirs) =
            (assembly(&ir, (processor, "")), String::from_utf8(theirs.unwrap()).unwrap());
        for (((_, words), ours), theirs) in
            programs.iter().zip(functions(&ours)).zip(functions(&theirs))
        {
            let (ours, theirs) = (counts_of(&ours, words), counts_of(&theirs, words));
            if ours != theirs {
                writeln!(report, "{processor}: {words}\n  ours: {ours:?}\n  LLVM: {theirs:?}")
                    .unwrap();
            }
        }
    }
    assert!(report.is_empty(), "\n{report}");
}
