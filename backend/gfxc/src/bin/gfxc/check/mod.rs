//! `gfxc check`: finds missing waits and hazard cures, and adds them.

mod places;
mod report;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use gfxc_mc::assembler::{self, Assembled, Options};
use gfxc_mc::object::Object;
use gfxc_sync::check::{self, Error, Finding, Severity};

use crate::assembly::{self, AssemblyInput};
use crate::failure::{Failure, name_of};
use crate::files;
use places::Places;

/// Cures in a macro's body can call for others. Real code settles in two rounds.
const MOST_ROUNDS: usize = 8;

#[derive(Args)]
pub struct Check {
    /// Assembly, a code object or a relocatable object, or - for standard input
    input: PathBuf,

    #[command(flatten)]
    assembly: AssemblyInput,

    /// Also apply the rules that LLVM 22 does not, and note what may be missing or is not needed
    #[arg(long)]
    pedantic: bool,

    /// Write the assembly with the missing waits and no-ops added
    #[arg(long, requires = "output")]
    fix: bool,

    /// The file that --fix writes, which may be the input, or - for standard output
    #[arg(short, long, value_name = "OUT", requires = "fix")]
    output: Option<PathBuf>,

    /// How to show findings
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For people, on standard error
    Text,
    /// An array of findings, on standard output
    Json,
}

pub fn check(arguments: &Check) -> Result<(), Failure> {
    let Check { input, output, format, .. } = arguments;
    let options = Options { listing: true, ..arguments.assembly.options()? };
    if *format == Format::Json && output.as_deref().is_some_and(files::is_standard) {
        return Err(Failure::usage("the fixed text and JSON cannot both go to standard output"));
    }
    let (bytes, name) = (files::read(input)?, name_of(input));
    if bytes.starts_with(b"\x7fELF") {
        if output.is_some() {
            let message = "`--fix` needs assembly; `gfxc disasm` makes it from an object";
            return Err(Failure::in_file(input, None, message));
        }
        let object = assembly::read_object(input, &bytes, &arguments.assembly.machine)?;
        let places = Places::in_object(&name, &object);
        return arguments.judge(&places, &arguments.findings(&object, &places)?);
    }
    let assembled = assembly::assemble(input, &bytes, &options)?;
    if let Some(output) = output {
        return arguments.fix(bytes, assembled, &options, output);
    }
    let findings =
        arguments.findings(&assembled.object, &Places::in_object(&name, &assembled.object))?;
    // Sorting the listing is worth it only if there is something to show.
    match findings.is_empty() {
        true => arguments.judge(&Places::in_object(&name, &assembled.object), &findings),
        false => arguments.judge(&Places::in_assembly(&name, &assembled, &bytes), &findings),
    }
}

impl Check {
    fn findings(&self, object: &Object, places: &Places) -> Result<Vec<Finding>, Failure> {
        check::check(object, self.pedantic).map_err(|error| self.failure(places, &error))
    }

    fn failure(&self, places: &Places, error: &Error) -> Failure {
        let Error::CannotFix { section, offset, .. } = *error else {
            return Failure::in_file(&self.input, None, error);
        };
        let (file, line) = places.line(section, offset);
        Failure::in_file(file.as_ref(), line.map(|line| line as usize), error)
    }

    fn show(&self, places: &Places, findings: &[Finding]) -> Result<(), Failure> {
        match self.format {
            Format::Json => {
                files::write(files::STANDARD.as_ref(), report::json(places, findings).as_bytes())
            }
            Format::Text => {
                let _ = io::stderr().write_all(report::text(places, findings).as_bytes());
                Ok(())
            }
        }
    }

    /// Shows `findings`, and fails if any is more than a note.
    fn judge(&self, places: &Places, findings: &[Finding]) -> Result<(), Failure> {
        self.show(places, findings)?;
        let is_sound = findings.iter().all(|finding| finding.severity == Severity::Note);
        if is_sound { Ok(()) } else { Err(Failure::already_reported()) }
    }

    /// Writes the fixed text, unless it would still have findings.
    fn fix(
        &self,
        original: Vec<u8>,
        assembled: Assembled,
        options: &Options,
        output: &Path,
    ) -> Result<(), Failure> {
        if assembled.files[1..].iter().any(|included| files::are_same(included, output)) {
            return Err(Failure::usage(format!("`{}` is both input and output", output.display())));
        }
        let name = name_of(&self.input);
        let places = Places::in_assembly(&name, &assembled, &original);
        let mut findings = self.findings(&assembled.object, &places)?;
        let is_incurable = |it: &Finding| it.severity != Severity::Note && it.cure.is_none();
        if findings.iter().any(is_incurable) {
            findings.retain(is_incurable);
            return self.judge(&places, &findings);
        }
        let mut latest: Option<(Vec<u8>, Assembled)> = None;
        for _ in 0..MOST_ROUNDS {
            let (text, assembled) =
                latest.as_ref().map_or((&original, &assembled), |it| (&it.0, &it.1));
            let fixed = check::fix(text, assembled, self.pedantic).map_err(|error| {
                self.failure(&Places::in_assembly(&name, assembled, text), &error)
            })?;
            let Some(fixed) = fixed else {
                files::write(output, text)?;
                findings.retain(|it| self.format == Format::Json || it.severity == Severity::Note);
                return self.show(&places, &findings);
            };
            let assembled = assembler::assemble(&self.input, &fixed, options);
            if let Some(error) = assembled.errors().next() {
                let message = format!("with its cures it no longer assembles: {}", error.message);
                return Err(Failure::in_file(&self.input, None, message));
            }
            latest = Some((fixed, assembled));
        }
        Err(Failure::in_file(&self.input, None, "its cures keep calling for others"))
    }
}
