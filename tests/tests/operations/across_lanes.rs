//! Calls intrinsics with chosen bits in every lane of one wave, in gfxc's code and in LLVM's.

use std::fmt::Write;

use gfxc::sim::{self, Launch, Program};
use gfxc_tests::{Llvm, Problem, opcodes, run_with_input};

/// The bytes that each lane has for one value.
const SLOT: usize = 128;

/// A processor and its features.
pub type Target = (&'static str, &'static str);

pub fn wave_size(target: Target) -> usize {
    if target.0.starts_with("gfx9") || target.1.contains("64") { 64 } else { 32 }
}

/// A value of one IR type in every lane.
#[derive(Clone)]
pub struct Lanes {
    ty: String,
    bytes: Vec<u8>,
}

impl Lanes {
    pub fn zeros(ty: &str) -> Lanes {
        Lanes { ty: ty.into(), bytes: vec![0; 64 * SLOT] }
    }

    pub fn random(ty: &str, random: &mut fastrand::Rng) -> Lanes {
        let mut lanes = Lanes::zeros(ty);
        random.fill(&mut lanes.bytes);
        lanes
    }

    /// A value of at most 64 bits.
    pub fn of(ty: &str, value: impl Fn(usize) -> u64) -> Lanes {
        let mut lanes = Lanes::zeros(ty);
        (0..64).for_each(|lane| lanes.set(lane, 0, 64, value(lane)));
        lanes
    }

    fn window(&self, lane: usize, low: usize) -> (std::ops::Range<usize>, u128) {
        let first = lane * SLOT + low / 8;
        let range = first..self.bytes.len().min(first + 16);
        let mut bytes = [0; 16];
        bytes[..range.len()].copy_from_slice(&self.bytes[range.clone()]);
        (range, u128::from_le_bytes(bytes))
    }

    pub fn get(&self, lane: usize, item: usize, bits: usize) -> u64 {
        (self.window(lane, item * bits).1 >> (item * bits % 8)) as u64 & u64::MAX >> (64 - bits)
    }

    pub fn set(&mut self, lane: usize, item: usize, bits: usize, value: u64) {
        let (range, old) = self.window(lane, item * bits);
        let change = (self.get(lane, item, bits) ^ value) & u64::MAX >> (64 - bits);
        let new = old ^ u128::from(change) << (item * bits % 8);
        self.bytes[range.clone()].copy_from_slice(&new.to_le_bytes()[..range.len()]);
    }
}

pub enum Argument {
    Lanes(Lanes),
    /// With its type: `i32 0`.
    Constant(String),
}

impl From<Lanes> for Argument {
    fn from(lanes: Lanes) -> Argument {
        Argument::Lanes(lanes)
    }
}

pub fn constant(bits: u32, value: impl std::fmt::Display) -> Argument {
    Argument::Constant(format!("i{bits} {value}"))
}

/// A field of the result: its lane, its index and its bits.
pub type Field = (usize, usize, usize);

pub struct Call {
    /// After `llvm.amdgcn.`.
    pub name: String,
    pub result: String,
    pub arguments: Vec<Argument>,
    /// The lanes that make the call.
    pub active: u64,
    pub expected: Vec<(Field, u64)>,
}

impl Call {
    pub fn new(name: &str, result: &str, arguments: Vec<Argument>) -> Call {
        let (name, result) = (name.into(), result.into());
        Call { name, result, arguments, active: u64::MAX, expected: Vec::new() }
    }

    /// Each buffer has a slot for each lane. The first takes the result.
    fn kernel(&self, number: usize) -> String {
        let (mut parameters, mut loads, mut arguments) = (String::new(), String::new(), Vec::new());
        for (at, argument) in self.arguments.iter().enumerate() {
            arguments.push(match argument {
                Argument::Constant(text) => text.clone(),
                Argument::Lanes(Lanes { ty, .. }) => {
                    let _ = write!(parameters, ", ptr addrspace(1) %in{at}");
                    let _ = writeln!(
                        loads,
                        "%at{at} = getelementptr [{SLOT} x i8], ptr addrspace(1) %in{at}, i32 %lane
                         %v{at} = load {ty}, ptr addrspace(1) %at{at}"
                    );
                    format!("{ty} %v{at}")
                }
            });
        }
        let Call { name, result, active, .. } = self;
        format!(
            "define amdgpu_kernel void @k{number}(ptr addrspace(1) %out{parameters}) #0 {{
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               {loads}
               %place = zext i32 %lane to i64
               %bits = lshr i64 {}, %place
               %active = trunc i64 %bits to i1
               br i1 {}, label %call, label %done
             call:
               %r = call {result} @llvm.amdgcn.{name}({})
               %to = getelementptr [{SLOT} x i8], ptr addrspace(1) %out, i32 %lane
               store {result} %r, ptr addrspace(1) %to
               br label %done
             done:
               ret void
             }}\n",
            *active as i64,
            if *active == u64::MAX { "true" } else { "%active" },
            arguments.join(", ")
        )
    }

    /// The first field that is wrong.
    fn mistake(&self, program: &Program, number: usize, lanes: usize) -> Option<String> {
        let mut buffers = vec![sim::Argument::Buffer(Lanes::zeros("").bytes)];
        for argument in &self.arguments {
            if let Argument::Lanes(lanes) = argument {
                buffers.push(sim::Argument::Buffer(lanes.bytes.clone()));
            }
        }
        let launch = Launch::new([1; 3], [lanes as u32, 1, 1]);
        match program.run(&format!("k{number}"), &launch, &mut buffers) {
            Ok(statistics) => opcodes::record(&statistics),
            Err(error) => return Some(error.to_string()),
        }
        let result = Lanes { ty: String::new(), bytes: buffers[0].bytes().to_vec() };
        assert!(!self.expected.is_empty(), "nothing is expected of {}", self.name);
        self.expected.iter().find_map(|&((lane, item, bits), wanted)| {
            let (found, wanted) = (result.get(lane, item, bits), wanted & u64::MAX >> (64 - bits));
            let is_wrong = found != wanted && lane < lanes && self.active >> lane & 1 != 0;
            is_wrong.then(|| format!("item {item} of lane {lane} is {found:#x}, not {wanted:#x}"))
        })
    }
}

/// Calls that LLVM 22 gets wrong: it cannot select the first, crashes on the second in some waves of
/// 64, and does not keep the other bytes of the third's result.
const BEYOND_LLVM: [&str; 3] = ["fdot2c.", "wave.shuffle", "cvt.scalef32.sr.pk.fp4."];

/// LLVM's code is checked too, if LLVM is installed and `with_llvm` holds.
pub fn check(target: Target, calls: &[Call], with_llvm: bool) {
    let options = gfxc::Options::new().processor(target.0).features(target.1);
    let compile = |ir: &str| gfxc::compile(ir, &options).map_err(|error| error.to_string());
    check_compiler("gfxc", target, calls.iter().collect(), compile);
    let Some(llvm) = with_llvm.then(Llvm::find).flatten() else { return };
    let compile = |ir: &str| {
        let mut llc = llvm.llc(target.0, target.1);
        llvm.link(&run_with_input(llc.args(["-filetype=obj", "-o", "-"]), ir.as_bytes())?)
    };
    let is_shared = |call: &&Call| !BEYOND_LLVM.iter().any(|name| call.name.starts_with(name));
    check_compiler("LLVM", target, calls.iter().filter(is_shared).collect(), compile);
}

fn check_compiler(
    compiler: &str,
    target: Target,
    calls: Vec<&Call>,
    compile: impl Fn(&str) -> Result<Vec<u8>, Problem>,
) {
    let kernels = calls.iter().enumerate().map(|(number, call)| call.kernel(number));
    let ir =
        String::from_iter(kernels) + r#"attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }"#;
    let code = compile(&ir).unwrap_or_else(|error| panic!("{compiler}, {target:?}: {error}"));
    let (program, mut mistakes) = (Program::load(&code).unwrap(), String::new());
    for (number, call) in calls.iter().enumerate() {
        if let Some(mistake) = call.mistake(&program, number, wave_size(target)) {
            let _ = writeln!(mistakes, "k{number}, {}: {mistake}", call.name);
        }
    }
    assert!(mistakes.is_empty(), "{compiler}, {target:?}:\n{mistakes}");
}

/// The names, after `llvm.amdgcn.`, of the target's intrinsics that are `wanted`.
pub fn intrinsics(target: Target, wanted: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let target = gfxc_targets::Target::new(gfxc_targets::Processor::named(target.0).unwrap())
        .with_features(target.1)
        .unwrap();
    let all = gfxc_targets::select::Intrinsic::ALL.into_iter().filter(|it| it.is_allowed(&target));
    all.filter_map(|it| it.name().strip_prefix("llvm.amdgcn."))
        .filter(|name| wanted(name))
        .collect()
}
