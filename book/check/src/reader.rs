//! Follows a page as a reader would, in a scratch copy of the checkout.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use crate::{Block, Page, Problem, Step, checkout, files};

pub struct Reader {
    folder: TempDir,
}

impl Reader {
    /// The scratch folder starts with a copy of these folders of the checkout.
    pub fn new(folders: &[&str]) -> io::Result<Reader> {
        let reader = Reader { folder: TempDir::new()? };
        for folder in folders {
            for path in files(&checkout().join(folder))? {
                reader.write(path.strip_prefix(checkout()).unwrap_or(&path), fs::read(&path)?)?;
            }
        }
        Ok(reader)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.folder()))?;
        fs::write(path, contents)
    }

    /// Saves and edits the page's files and gives `run` its commands, in order. `run`
    /// returns `None` for a command that it leaves to another test; a `cat` or a `grep` after that is left too.
    pub fn follow(
        &self,
        page: &Page,
        mut run: impl FnMut(&Step) -> Option<Result<(), String>>,
    ) -> Vec<Problem> {
        let (mut problems, mut last_was_run) = (Vec::new(), true);
        for block in &page.blocks {
            problems.extend(self.save(block).err().map(|error| block.problem(error)));
            for step in block.steps() {
                let outcome = match &step.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                    ["cat", name] => last_was_run.then(|| self.show(&step, name, "")),
                    ["grep", text, name] => last_was_run.then(|| self.show(&step, name, text)),
                    _ => run(&step),
                };
                last_was_run = outcome.is_some();
                problems
                    .extend(outcome.and_then(Result::err).map(|message| block.problem(message)));
            }
        }
        problems
    }

    /// Runs a step with `program` in place of its first word.
    pub fn run(&self, program: impl AsRef<Path>, step: &Step) -> Result<(), String> {
        let mut command = Command::new(program.as_ref());
        command.args(&step.words[1..]).current_dir(self.folder()).env_remove("GFXC_TARGETS");
        step.judge(&command.output().map_err(|error| format!("`{}`: {error}", step.line))?)
    }

    fn show(&self, step: &Step, name: &str, wanted: &str) -> Result<(), String> {
        let text = fs::read_to_string(self.folder().join(name))
            .map_err(|error| format!("{name}: {error}"))?;
        step.compare(
            &text.lines().filter(|line| line.contains(wanted)).collect::<Vec<_>>().join("\n"),
        )
    }

    /// A `diff` block replaces its `-` lines by its `+` lines; any other block is the whole file.
    fn save(&self, block: &Block) -> io::Result<()> {
        let Some(name) = block.attribute("file") else { return Ok(()) };
        if block.language != "diff" {
            return self.write(name, &block.text);
        }
        let side = |sign| {
            let lines = block.text.lines().filter_map(|line| line.strip_prefix([sign, ' ']));
            lines.collect::<Vec<_>>().join("\n")
        };
        let text = fs::read_to_string(self.folder().join(name))?;
        if text.matches(&side('-')).count() != 1 {
            return Err(io::Error::other(format!("the old lines are not in {name} exactly once")));
        }
        self.write(name, text.replace(&side('-'), &side('+')))
    }
}
