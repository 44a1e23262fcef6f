//! Wraps a few lines of IR in a kernel, and runs it on many operands.

use gfxc::sim::{Argument, Launch, Program};

/// The twelve, and three of them again in wave64.
pub const TARGETS: [(&str, &str); 15] = [
    ("gfx900", ""),
    ("gfx906", ""),
    ("gfx908", ""),
    ("gfx90a", ""),
    ("gfx942", ""),
    ("gfx950", ""),
    ("gfx1010", ""),
    ("gfx1030", ""),
    ("gfx1100", ""),
    ("gfx1151", ""),
    ("gfx1201", ""),
    ("gfx1250", ""),
    ("gfx1010", "+wavefrontsize64"),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1201", "+wavefrontsize64"),
];

/// Runs `@k`, and gives back its buffers.
pub fn run(ir: &str, target: (&str, &str), launch: &Launch, buffers: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let options = gfxc::Options::new().processor(target.0).features(target.1);
    let code =
        gfxc::compile(ir, &options).unwrap_or_else(|error| panic!("{target:?}: {error}\n{ir}"));
    let mut arguments: Vec<_> = buffers.iter().cloned().map(Argument::Buffer).collect();
    let outcome = Program::load(&code).and_then(|program| program.run("k", launch, &mut arguments));
    gfxc_tests::opcodes::record(
        &outcome.unwrap_or_else(|error| panic!("{target:?}: {error}\n{ir}")),
    );
    arguments.iter().map(|argument| argument.bytes().to_vec()).collect()
}

pub fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// A scalar IR type.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub name: &'a str,
    pub bits: u32,
}

/// IR that computes `%r` from `%a`, `%b` and `%c`.
pub struct Case<'a> {
    pub body: &'a str,
    pub operand: Type<'a>,
    pub result: Type<'a>,
    pub attributes: &'a str,
}

impl Case<'_> {
    /// With `uniform`, each workgroup takes one row through the scalar unit.
    fn kernel(&self, uniform: bool) -> String {
        let index = if uniform { "workgroup" } else { "workitem" };
        let (operand, result) = (self.operand, self.result);
        let mut ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(1) %out) {} {{
               %row = call i32 @llvm.amdgcn.{index}.id.x()\n",
            self.attributes
        );
        for (column, name) in ["a", "b", "c"].into_iter().enumerate() {
            let narrow = if operand.bits == 64 { "bitcast" } else { "trunc" };
            ir += &format!(
                "%{name}.at = getelementptr [3 x i64], ptr addrspace(4) %in, i32 %row, i32 {column}
                 %{name}.whole = load i64, ptr addrspace(4) %{name}.at
                 %{name}.bits = {narrow} i64 %{name}.whole to i{0}
                 %{name} = bitcast i{0} %{name}.bits to {1}\n",
                operand.bits, operand.name
            );
        }
        let widen = if result.bits == 64 { "bitcast" } else { "zext" };
        ir + &format!(
            "{0}
             %r.bits = bitcast {1} %r to i{2}
             %r.whole = {widen} i{2} %r.bits to i64
             %r.at = getelementptr i64, ptr addrspace(1) %out, i32 %row
             store i64 %r.whole, ptr addrspace(1) %r.at
             ret void
           }}",
            self.body, result.name, result.bits
        )
    }

    /// Cases are spread over the targets.
    pub fn check(&self, rows: &[[u64; 3]], is_right: impl Fn([u64; 3], u64) -> bool) {
        let turn = self.body.bytes().map(usize::from).sum::<usize>();
        for uniform in [false, true] {
            let target = TARGETS[(turn + usize::from(uniform)) % TARGETS.len()];
            self.check_on(target, uniform, rows, &is_right);
        }
    }

    /// The bits above each operand are set to junk.
    pub fn check_on(
        &self,
        target: (&str, &str),
        uniform: bool,
        rows: &[[u64; 3]],
        is_right: impl Fn([u64; 3], u64) -> bool,
    ) {
        let junk = 0xa5c3_96e1_7b2d_f08f & !mask(self.operand.bits);
        let input = rows.iter().flatten().flat_map(|value| (value | junk).to_le_bytes()).collect();
        let buffers = [input, vec![0; 8 * rows.len()]];
        let (many, one) = ([rows.len() as u32, 1, 1], [1, 1, 1]);
        let launch = if uniform { Launch::new(many, one) } else { Launch::new(one, many) };
        let output = &run(&self.kernel(uniform), target, &launch, &buffers)[1];
        for (&row, &result) in rows.iter().zip(output.as_chunks().0) {
            let (result, body) = (u64::from_le_bytes(result), self.body);
            assert!(
                is_right(row, result),
                "{target:?}, uniform: {uniform}\n{body}\n{row:#x?} gave {result:#x}"
            );
        }
    }
}

/// Rows drawn from `special` values and from random ones of every magnitude.
pub fn rows(count: usize, bits: u32, special: &[u64]) -> Vec<[u64; 3]> {
    let mut random = fastrand::Rng::with_seed(bits.into());
    let mut value = || match random.u8(..3) {
        0 => special[random.usize(..special.len())],
        1 => random.u64(..),
        _ => (random.u64(..) & mask(bits)) >> random.u32(..bits),
    };
    (0..count).map(|_| [(); 3].map(|()| value() & mask(bits))).collect()
}
