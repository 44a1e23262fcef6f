//! Puts gfxc's output before LLVM's tools: the assembler, the object readers, the linker, and the
//! judge of waits and hazards.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use gfxc::Emit;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use crate::{Input, Llvm, Problem, run};

/// One module in each of the three forms.
pub struct Outputs {
    pub assembly: String,
    pub relocatable: Vec<u8>,
    pub code_object: Vec<u8>,
}

impl Outputs {
    pub fn compile(input: &Input) -> Result<Outputs, Problem> {
        let compile = |emit| {
            gfxc::compile(&input.text, &input.options().emit(emit))
                .map_err(|error| error.to_string())
        };
        Ok(Outputs {
            assembly: String::from_utf8(compile(Emit::Assembly)?)
                .map_err(|error| error.to_string())?,
            relocatable: compile(Emit::Relocatable)?,
            code_object: compile(Emit::CodeObject)?,
        })
    }

    /// `llvm-mc` must make our object from our assembly, and the other tools must take both
    /// objects without complaint. Gives the code object that `ld.lld` links.
    pub fn check(&self, llvm: Llvm, processor: &str, features: &str) -> Result<Vec<u8>, Problem> {
        let theirs = llvm.assemble(processor, features, &self.assembly)?;
        same_objects(&self.relocatable, &theirs)?;

        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let [relocatable, code_object] = ["a.o", "a.hsaco"].map(|name| folder.path().join(name));
        write(&relocatable, &self.relocatable)?;
        write(&code_object, &self.code_object)?;
        let mut readelf = llvm.command("llvm-readelf");
        let read =
            run(readelf.args(["--all", "--hash-symbols"]).args([&relocatable, &code_object]))?;
        if !String::from_utf8_lossy(&read).contains("amdhsa.kernels") {
            return Err("llvm-readelf finds no metadata".into());
        }
        let mut objdump = llvm.command("llvm-objdump");
        let listing = run(objdump.args(["-d", &format!("--mattr={features}")]).arg(&code_object))?;
        let undecoded = ["<unknown>", "\t.long", "/*Invalid", "; Error", "; Warning"];
        let listing = String::from_utf8_lossy(&listing);
        if let Some(line) = listing.lines().find(|line| undecoded.iter().any(|s| line.contains(s)))
        {
            return Err(format!("llvm-objdump cannot read: {line}"));
        }
        run(llvm.command("ld.lld").args(["-shared", "-o", "-"]).arg(&relocatable))
    }
}

/// Compiles a file and makes every check. `judge` is the shared folder's `tools/judge`.
pub fn check_input(llvm: Llvm, judge: &Path, input: &Input) -> Result<(), Problem> {
    let outputs = Outputs::compile(input)?;
    outputs.check(llvm, &input.processor, &input.features)?;
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let assembly = folder.path().join("a.s");
    write(&assembly, outputs.assembly.as_bytes())?;
    run(Command::new(judge).arg(&input.processor).arg(assembly)).map(drop)
}

/// [`check_input`] for many files at once. Gives a report on each that fails, in order.
pub fn check_inputs(llvm: Llvm, judge: &Path, inputs: &[Input]) -> Vec<Problem> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut problems = Vec::new();
        while let Some(input) = inputs.get(next.fetch_add(1, Ordering::Relaxed)) {
            let outcome = std::panic::catch_unwind(|| check_input(llvm, judge, input));
            if let Err(problem) = outcome.unwrap_or_else(|_| Err("the compiler panicked".into())) {
                problems.push(format!("{} ({}): {problem}", input.path.display(), input.processor));
            }
        }
        problems
    };
    let mut problems: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("panics are caught")).collect()
    });
    problems.sort();
    problems
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    fs::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// The contents of a section of an ELF file; empty if it has no such section.
pub fn section<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    let file = object::File::parse(file).expect("it is an ELF file");
    file.section_by_name(name).map_or(&[], |section| section.data().expect("it is in the file"))
}

/// Whether two relocatable objects have the same header, contents, relocations and symbols.
pub fn same_objects(ours: &[u8], theirs: &[u8]) -> Result<(), Problem> {
    for name in [".text", ".rodata", ".data", ".note"] {
        let (ours, theirs) = (section(ours, name), section(theirs, name));
        if ours != theirs {
            let offset = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count() & !3;
            let [ours, theirs] =
                [ours, theirs].map(|bytes| &bytes[offset..bytes.len().min(offset + 8)]);
            return Err(format!(
                "{name}+{offset:#x} is {ours:02x?}, but llvm-mc makes {theirs:02x?}"
            ));
        }
    }
    let (ours, theirs) = (summary(ours), summary(theirs));
    match (0..ours.len().max(theirs.len())).find(|&line| ours.get(line) != theirs.get(line)) {
        Some(line) => {
            Err(format!("we have {:?}, but llvm-mc makes {:?}", ours.get(line), theirs.get(line)))
        }
        None => Ok(()),
    }
}

/// One line for the header, and one for each exported symbol and each relocation.
fn summary(file: &[u8]) -> Vec<String> {
    let file = object::File::parse(file).expect("it is an ELF file");
    let place = |symbol: &object::Symbol| match symbol.section_index() {
        Some(index) => file.section_by_index(index).unwrap().name().unwrap().to_owned(),
        None => symbol.name().unwrap().to_owned(),
    };
    let mut lines = vec![format!("{:?}", file.flags())];
    for symbol in
        file.symbols().filter(|symbol| symbol.is_global() && symbol.kind() != SymbolKind::Section)
    {
        let (name, address, size) = (symbol.name().unwrap(), symbol.address(), symbol.size());
        lines.push(format!(
            "{name} at {}+{address}, {size} bytes, {:?}",
            place(&symbol),
            symbol.flags()
        ));
    }
    for section in file.sections() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(index).unwrap();
            let destination = symbol.address() as i64 + relocation.addend();
            let (name, kind) = (section.name().unwrap(), relocation.flags());
            lines.push(format!("{name}+{offset}: {kind:?} to {}{destination:+}", place(&symbol)));
        }
    }
    lines.sort();
    lines
}
