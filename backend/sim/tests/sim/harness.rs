//! Wraps a few lines of assembly in a kernel, and runs it.
//!
//! The lines find the address of an input buffer in `s[42:43]`, whose dword `i` holds `100 + i`,
//! their work-item's x in `v40`, and four times that in `v41`. What they leave in `v1` is the result.

use gfxc_mc::object::{self, ArgumentKind, Definition, EntryState, Function, Module, Symbol};
use gfxc_mc::{Block, Code, Inst, Operand, Reg};
use gfxc_sim::{Argument, Error, ErrorKind, Launch, Program};
use gfxc_sync::{FunctionKind, insert_waits};
use gfxc_targets::isa::{Flow, Modifier, Op};
use gfxc_targets::{EntryValue, Processor, Target};

pub const INPUT_DWORDS: u32 = 256;

/// One processor of each family.
pub fn families() -> Vec<&'static str> {
    let mut processors: Vec<_> = Processor::all().collect();
    processors.sort_by_key(|processor| processor.facts().family);
    processors.dedup_by_key(|processor| processor.facts().family);
    processors.into_iter().map(Processor::name).collect()
}

#[derive(Clone)]
pub struct Test {
    pub target: Target,
    pub text: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub needs: Vec<EntryValue>,
    pub lds: u32,
    pub scratch: u32,
    pub seed: u64,
    /// Whether the waits that the lines need are added for them.
    pub adds_waits: bool,
    /// Bits to flip in the descriptor, each counted from its start.
    pub flipped: Vec<usize>,
}

/// `processor` may be followed by a space and features. Lines end at a newline or at `;`.
pub fn test(processor: &str, text: &str) -> Test {
    let (id, features) = processor.split_once(' ').unwrap_or((processor, ""));
    let target = id.parse::<Target>().unwrap().with_features(features).unwrap();
    Test {
        target,
        text: text.to_owned(),
        grid: [1; 3],
        block: [target.wave_size(), 1, 1],
        needs: Vec::new(),
        lds: 1024,
        scratch: 0,
        seed: 0,
        adds_waits: true,
        flipped: Vec::new(),
    }
}

pub fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

/// The text of an instruction, in a processor's own spelling.
pub fn spell(target: &Target, inst: Inst) -> String {
    let mut text = String::new();
    gfxc_mc::print(target, &inst, &gfxc_mc::Numbered, &mut text).unwrap();
    text
}

impl Test {
    pub fn items(self, count: u32) -> Test {
        Test { block: [count, 1, 1], ..self }
    }

    pub fn without_waits(self) -> Test {
        Test { adds_waits: false, ..self }
    }

    pub fn entry(&self) -> EntryState {
        EntryState::new(&self.target, self.needs.iter().copied().chain([EntryValue::KernargPtr]))
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty())
    }

    /// Each label starts a block, and so does the line after a branch.
    fn body(&self) -> Vec<Block> {
        let is_branch = |line: &str| line.starts_with("s_branch") || line.starts_with("s_cbranch");
        let starts: Vec<_> =
            self.lines().filter(|line| line.ends_with(':') || is_branch(line)).collect();
        let mut blocks = vec![Block::default()];
        for line in self.lines() {
            let parse = |text: &str| {
                gfxc_mc::parse(&self.target, text).unwrap_or_else(|error| panic!("{text}: {error}"))
            };
            let insts = &mut blocks.last_mut().unwrap().insts;
            if is_branch(line) {
                let (name, label) = line.split_once(' ').unwrap();
                let block = starts.iter().position(|start| start.strip_suffix(':') == Some(label));
                let op = parse(&format!("{name} 0")).first.op;
                insts.push(Inst::new(op, &[Operand::label(block.unwrap() as u32 + 1)]));
            } else if !line.ends_with(':') {
                insts.push(parse(line).first);
                continue;
            }
            blocks.push(Block::default());
        }
        blocks
    }

    fn code(&self) -> Code {
        let (s, v) =
            (|index, dwords| Reg::sgpr(index, dwords).into(), |index| Reg::vgpr(index, 1).into());
        let kernarg = self.entry().get(EntryValue::KernargPtr).unwrap().reg.into();
        let mask = self.target.lane_mask_dwords() as u8;
        let move_mask = if mask == 1 { Op::SMovB32 } else { Op::SMovB64 };
        let load = Inst::new(Op::SLoadB128, &[s(40, 4), kernarg]).with(Modifier::Offset, 0);
        let counters = gfxc_sync::event_of(&self.target, &load).unwrap().raises;
        let mut prologue = vec![load];
        prologue
            .extend(gfxc_sync::wait_instructions(&self.target, gfxc_sync::Waits::zero(counters)));
        prologue.extend([
            Inst::new(move_mask, &[s(44, mask), Reg::exec(mask).into()]),
            Inst::new(Op::VAndB32, &[v(40), Operand::constant(0x3ff), v(0)]),
            Inst::new(Op::VLshlrevB32, &[v(41), Operand::constant(2), v(40)]),
        ]);
        let mut blocks = self.body();
        blocks[0].insts.splice(..0, prologue);
        let last = blocks.last_mut().unwrap();
        if last.insts.last().is_none_or(|inst| inst.op.info().flow != Flow::End) {
            last.insts.extend([
                Inst::new(move_mask, &[Reg::exec(mask).into(), s(44, mask)]),
                Inst::new(Op::GlobalStoreB32, &[v(41), v(1), s(40, 2)]),
                Inst::new(Op::SEndpgm, &[Operand::constant(0)]),
            ]);
        }
        let mut code = Code { blocks };
        if self.adds_waits {
            insert_waits(&self.target, &mut code, FunctionKind::Kernel);
        }
        code
    }

    pub fn code_object(&self) -> Vec<u8> {
        let mut kernel = object::Kernel::new(&self.target, self.entry());
        let kind = ArgumentKind::GlobalPointer;
        let pointer = |offset| object::Argument { name: None, kind, offset, size: 8, alignment: 8 };
        kernel.arguments = vec![pointer(0), pointer(8)];
        kernel.hidden_arguments = Some(vec!["hidden_dynamic_lds_size"]);
        (kernel.lds_bytes, kernel.scratch_bytes) = (self.lds, self.scratch);
        kernel.registers.sgprs = 64;
        let function = Function::new(self.target, &self.code(), Some(kernel), false);
        let mut module = Module::new(self.target);
        module.symbols.push(Symbol::new("k", Definition::Function(function)));
        let mut bytes = module.code_object().unwrap_or_else(|error| panic!("{}", error.message));
        let descriptor = section_start(&bytes, ".rodata");
        self.flipped.iter().for_each(|bit| bytes[descriptor + bit / 8] ^= 1 << (bit % 8));
        bytes
    }

    pub fn arguments(&self) -> [Argument; 2] {
        let input = (100..100 + INPUT_DWORDS).flat_map(u32::to_le_bytes).collect();
        [Argument::Buffer(vec![0; 4 * self.block[0] as usize]), Argument::Buffer(input)]
    }

    pub fn launch(&self) -> Launch {
        Launch::new(self.grid, self.block).seed(self.seed).max_steps(100_000)
    }

    /// The results, and the input buffer afterwards.
    pub fn run_object(&self, code_object: &[u8]) -> Result<[Vec<u32>; 2], Error> {
        let mut arguments = self.arguments();
        Program::load(code_object)?.run("k", &self.launch(), &mut arguments)?;
        Ok(arguments.map(|argument| dwords(argument.bytes())))
    }

    #[track_caller]
    pub fn buffers(&self) -> [Vec<u32>; 2] {
        let outcome = self.run_object(&self.code_object());
        outcome.unwrap_or_else(|error| panic!("{}: {}\n{error}", self.target, self.text))
    }

    /// Checks each work-item's result.
    #[track_caller]
    pub fn gives(&self, expected: impl Fn(u32) -> u32) {
        let [results, _] = self.buffers();
        let expected: Vec<_> = (0..self.block[0]).map(expected).collect();
        assert_eq!(results, expected, "{}: {}", self.target, self.text);
    }

    /// Checks that the run stops with an error that says all of `words`.
    #[track_caller]
    pub fn stops(&self, kind: ErrorKind, words: &[&str]) {
        let Err(error) = self.run_object(&self.code_object()) else {
            panic!("{}: no error from {}", self.target, self.text);
        };
        assert_eq!(error.kind(), kind, "{error}");
        for word in words {
            assert!(error.to_string().contains(word), "no `{word}` in: {error}");
        }
    }
}

/// Where a section starts in the file.
pub fn section_start(file: &[u8], name: &str) -> usize {
    use ::object::read::elf::{FileHeader, SectionHeader};
    let endian = ::object::LittleEndian;
    let header = ::object::elf::FileHeader64::parse(file).unwrap();
    let sections = header.sections(endian, file).unwrap();
    sections.section_by_name(endian, name.as_bytes()).unwrap().1.sh_offset(endian) as usize
}
