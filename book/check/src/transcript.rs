//! `console` blocks: commands, each with what it prints.

use std::process::Output;

use crate::Block;

/// In what a command prints, this stands for any number of lines if it is a whole line, or else for any text.
const DOTS: &str = "...";

pub struct Step {
    /// As it is written after `$ `.
    pub line: String,
    pub words: Vec<String>,
    shown: String,
}

impl Block {
    /// None, unless this is a `console` block.
    pub fn steps(&self) -> Vec<Step> {
        let text =
            if self.language == "console" { format!("\n{}", self.text) } else { String::new() };
        let step = |text: &str| {
            let (line, shown) = text.split_once('\n').unwrap_or((text, ""));
            Step {
                line: line.into(),
                words: shlex::split(line).unwrap_or_default(),
                shown: shown.into(),
            }
        };
        text.split("\n$ ").skip(1).map(step).collect()
    }
}

impl Step {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// Whether the command did what the page says.
    pub fn judge(&self, output: &Output) -> Result<(), String> {
        let printed =
            String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        if output.status.success() == self.line.ends_with("# fails") {
            return Err(format!("`{}` ended with {}:\n{printed}", self.line, output.status));
        }
        self.compare(&printed)
    }

    pub fn compare(&self, printed: &str) -> Result<(), String> {
        const LINES_SHOWN: usize = 100;
        if fits(&lines(&self.shown), &lines(printed)) {
            return Ok(());
        }
        let start: Vec<_> = printed.lines().take(LINES_SHOWN).collect();
        Err(format!(
            "`{}` does not print what the page shows, but:\n{}",
            self.line,
            start.join("\n")
        ))
    }
}

/// Runs of blanks count as one, and paths have one kind of slash.
fn lines(text: &str) -> Vec<String> {
    let words =
        |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").replace('\\', "/");
    text.trim_end().lines().map(words).collect()
}

fn fits(shown: &[String], printed: &[String]) -> bool {
    let same_line = |shown: &String, printed: &String| {
        let parts: Vec<_> = shown.split(DOTS).map(str::as_bytes).collect();
        has_parts(printed.as_bytes(), &parts, u8::eq)
    };
    has_parts(printed, &shown.split(|line| line == DOTS).collect::<Vec<_>>(), same_line)
}

/// Whether `whole` is `parts` with anything between them.
fn has_parts<T>(whole: &[T], parts: &[&[T]], same: fn(&T, &T) -> bool) -> bool {
    let mut start = 0;
    parts.iter().enumerate().all(|(index, part)| {
        let is_at = |at: &usize| {
            let end = at + part.len();
            (index > 0 || *at == 0)
                && (index + 1 < parts.len() || end == whole.len())
                && whole
                    .get(*at..end)
                    .is_some_and(|here| part.iter().zip(here).all(|(a, b)| same(a, b)))
        };
        (start..=whole.len()).find(is_at).inspect(|at| start = at + part.len()).is_some()
    })
}

#[test]
fn dots_stand_for_lines() {
    let printed = lines("a  b\nc\nd\ne\n");
    for shown in [
        "a b\nc\nd\ne",
        "...",
        "a b\n...",
        "a...\n...",
        "...\nc\nd\n...",
        "...\nc\n...\ne",
        "a b\nc\n...\nd\ne",
    ] {
        assert!(fits(&lines(shown), &printed), "{shown}");
    }
    for shown in [
        "",
        "a b",
        "c\n...",
        "a ... c\n...",
        "...\nd",
        "...\nd\n...\nc\n...",
        "...\nc\ne\n...",
        "...\ne\n...\ne",
    ] {
        assert!(!fits(&lines(shown), &printed), "{shown}");
    }
}
