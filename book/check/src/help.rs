//! Holds a command's `--help` against its completions and the book.

use std::path::Path;
use std::process::Command;

use crate::{Page, Problem};

/// Each subcommand and option must have a description, be completed by each shell, and be in the book.
pub fn faults(program: &Path, name: &str) -> Vec<Problem> {
    let print = |arguments: &[&str]| {
        let output = Command::new(program).args(arguments).output().expect("the command is built");
        assert!(output.status.success() && output.stderr.is_empty(), "{name} {arguments:?} failed");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let book: String = Page::all().into_iter().map(|page| page.text).collect();
    let scripts = ["bash", "zsh", "fish"].map(|shell| print(&["completions", shell]));
    let overview = print(&["-h"]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() > 1, "{name} lists no subcommands");

    let mut problems = Vec::new();
    for command in commands.into_iter().filter(|&command| command != "help") {
        let mut require = |holds: bool, what: String| {
            problems.extend((!holds).then(|| format!("`{name} {command}`: {what}")));
        };
        require(book.contains(&format!("{name} {command}")), "the book does not mention it".into());
        let help = print(&[command, "-h"]);
        let lines: Vec<_> = help.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            let entry = line.trim_start();
            if !line.starts_with("  ")
                || line.starts_with("        ")
                || !entry.starts_with(['-', '<', '['])
            {
                continue;
            }
            let (syntax, beside) = entry.split_once("  ").unwrap_or((entry, ""));
            let below = lines.get(index + 1).filter(|next| next.starts_with("        "));
            let description = if beside.trim().is_empty() { below.unwrap_or(&"") } else { beside };
            require(
                description.trim_start().starts_with(|c| c != '['),
                format!("{syntax} has no description"),
            );
            let mut words = syntax.split([' ', '[', ',', '.']);
            let Some(option) = words.find(|word| word.starts_with("--") && *word != "--help")
            else {
                continue;
            };
            require(
                scripts.iter().all(|script| script.contains(&option[2..])),
                format!("{option} is not completed"),
            );
            let short = syntax.split(',').next().unwrap_or(option);
            require(
                book.contains(option) || book.contains(&format!("{short} ")),
                format!("the book lacks {option}"),
            );
        }
    }
    problems
}
