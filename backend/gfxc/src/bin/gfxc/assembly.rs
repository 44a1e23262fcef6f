//! `gfxc asm` and `gfxc disasm`, and the reading of assembly for other commands.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use gfxc_mc::assembler::{self, Assembled, Options};
use gfxc_mc::disassembler;
use gfxc_mc::object::Object;
use gfxc_targets::{Processor, Target};

use crate::failure::{self, Failure};
use crate::files;

#[derive(Args)]
pub struct Asm {
    /// The assembly file, or - for standard input
    input: PathBuf,

    /// The file to write, or - for standard output [default with --emit hex: -]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    assembly: AssemblyInput,

    /// What to write
    #[arg(long, alias = "filetype", value_name = "KIND", default_value = "hsaco")]
    emit: Kind,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// A code object that the runtime can load
    Hsaco,
    /// A relocatable object
    Obj,
    /// A line for each instruction: its bytes in hexadecimal, or `error`
    Hex,
}

#[derive(Args)]
pub struct Disasm {
    /// A code object or a relocatable object, or - for standard input
    input: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "OUT", default_value = files::STANDARD)]
    output: PathBuf,

    /// Read lines of hexadecimal bytes, and print one line for each
    #[arg(long)]
    hex: bool,

    #[command(flatten)]
    pub machine: Machine,
}

// The processor, for the commands that take assembly or objects.
#[derive(Args)]
pub struct Machine {
    /// A processor from `gfxc targets`, perhaps with :xnack- or the like [default: the file's]
    #[arg(long, value_name = "PROCESSOR")]
    pub mcpu: Option<String>,

    /// Modes to turn on or off, such as +wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,

    /// A triple, which may name the processor
    #[arg(long, alias = "triple", alias = "arch", value_name = "TRIPLE")]
    pub mtriple: Option<String>,
}

// How assembly is read.
#[derive(Args)]
pub struct AssemblyInput {
    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub environment: Environment,
}

// What assembly text can refer to, outside itself.
#[derive(Args)]
pub struct Environment {
    /// A folder in which .include looks, after the current one
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,

    /// Define a symbol before the first line
    #[arg(long, value_name = "NAME=VALUE", value_parser = definition)]
    defsym: Vec<(String, i64)>,
}

fn definition(text: &str) -> Result<(String, i64), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).unzip();
    let both = name.map(str::to_owned).zip(value.and_then(assembler::constant));
    both.ok_or("give a name and an integer, such as tile=16")
}

impl Machine {
    /// `None` if the input must name the processor.
    pub fn target(&self) -> Result<Option<Target>, Failure> {
        let (features, triple) = (self.mattr.join(","), self.mtriple.as_deref());
        Target::check_feature_names(&features).map_err(Failure::usage)?;
        let named =
            self.mcpu.as_deref().map(str::parse::<Target>).transpose().map_err(Failure::usage)?;
        let target = named.or_else(|| triple.and_then(Processor::named_by_triple).map(Target::new));
        let mut possible =
            Processor::all().filter(|&any| target.is_none_or(|it| it.processor() == any));
        if let Some(triple) =
            triple.filter(|triple| !possible.any(|any| any.accepts_triple(triple)))
        {
            return Err(Failure::usage(format!(
                "the triple `{triple}` does not suit the processor"
            )));
        }
        target.map(|target| target.with_features(&features).map_err(Failure::usage)).transpose()
    }

    pub fn options(&self, environment: &Environment) -> Result<Options, Failure> {
        Ok(Options {
            target: self.target()?,
            features: self.mattr.join(","),
            include_dirs: std::iter::once(PathBuf::new())
                .chain(environment.include.clone())
                .collect(),
            symbols: environment.defsym.clone(),
            ..Options::default()
        })
    }
}

impl AssemblyInput {
    pub fn options(&self) -> Result<Options, Failure> {
        self.machine.options(&self.environment)
    }
}

/// Fails with every diagnostic if one is an error, and otherwise prints them.
fn report(assembled: &Assembled) -> Result<(), Failure> {
    if assembled.errors().next().is_some() {
        return Err(Failure::assembling(&assembled.diagnostics, assembled.lacks_processor));
    }
    let _ = io::stderr().write_all(failure::diagnostics(&assembled.diagnostics).as_bytes());
    Ok(())
}

/// Assembles the text of the file `path`, and prints any warnings.
pub fn assemble(path: &Path, text: &[u8], options: &Options) -> Result<Assembled, Failure> {
    let assembled = assembler::assemble(path, text, options);
    report(&assembled).map(|()| assembled)
}

pub fn link(assembled: Assembled) -> Result<Vec<u8>, Failure> {
    assembled.code_object().map_err(|error| Failure::assembling(&[*error], false))
}

fn check_distinct(input: &Path, output: &Path) -> Result<(), Failure> {
    match files::are_same(input, output) {
        true => Err(Failure::usage(format!("`{}` is both input and output", output.display()))),
        false => Ok(()),
    }
}

pub fn asm(asm: &Asm) -> Result<(), Failure> {
    let is_hex = asm.emit == Kind::Hex;
    let output = asm.output.as_deref().or(is_hex.then_some(files::STANDARD.as_ref()));
    let output = output.ok_or_else(|| Failure::usage("name the file to write, with `-o`"))?;
    if files::is_standard(output) && !is_hex && io::stdout().is_terminal() {
        return Err(Failure::usage("not writing an object to a terminal; try `--emit hex`"));
    }
    let options = Options {
        listing: is_hex,
        keep_going: is_hex,
        for_linker: asm.emit == Kind::Obj,
        ..asm.assembly.options()?
    };
    let assembled = assembler::assemble(&asm.input, &files::read(&asm.input)?, &options);
    assembled.files.iter().try_for_each(|input| check_distinct(input, output))?;
    if is_hex && assembled.complete && !assembled.lacks_processor {
        files::write(output, assembled.hex().as_bytes())?;
    }
    report(&assembled)?;
    match asm.emit {
        Kind::Hsaco => files::write(output, &link(assembled)?),
        Kind::Obj => files::write(output, &assembled.object.relocatable()),
        Kind::Hex => Ok(()),
    }
}

pub fn disasm(disasm: &Disasm) -> Result<(), Failure> {
    let Disasm { input, output, hex, machine } = disasm;
    check_distinct(input, output)?;
    let target = machine.target()?;
    if *hex {
        let target =
            target.ok_or_else(|| Failure::usage("`--hex` needs a processor (`--mcpu`)"))?;
        let (text, faulty) = disassembler::disassemble_hex(&target, &files::read(input)?);
        files::write(output, text.as_bytes())?;
        let failure =
            |&line| Failure::in_file(input, Some(line), "expected pairs of hexadecimal digits");
        return faulty.first().map(failure).map_or(Ok(()), Err);
    }
    let object = read_object(input, &files::read(input)?, machine)?;
    files::write_with(output, &mut |file| {
        let mut outcome = Ok(());
        disassembler::disassemble_in_pieces(&object, &mut |piece| {
            if outcome.is_ok() {
                outcome = file.write_all(piece);
            }
        });
        outcome
    })
}

/// The object in `bytes`, which must suit `machine`, in the modes that it asks for.
pub fn read_object(input: &Path, bytes: &[u8], machine: &Machine) -> Result<Object, Failure> {
    let mut object = Object::read(bytes).map_err(|error| Failure::in_file(input, None, error))?;
    let own = object.target.processor();
    if let Some(asked) =
        machine.target()?.map(|target| target.processor()).filter(|&asked| asked != own)
    {
        return Err(Failure::in_file(input, None, format!("the object is for {own}, not {asked}")));
    }
    object.target =
        object.target.with_features(&machine.mattr.join(",")).map_err(Failure::usage)?;
    Ok(object)
}
