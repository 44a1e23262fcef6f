//! Seeded random programs with no undefined behaviour, in the style of unoptimised IR.
//!
//! Each function has a few 32-byte variables of different types. It reads and writes them as other types at
//! odd offsets, copies between them and passes them on, inside branches, switches and loops with early exits.
//! Everything that it reads goes into a hash. The types are laid out alike on the host and the device.

use fastrand::Rng;

const VARIABLE_BYTES: u64 = 32;
const VARIABLES: usize = 5;
const HELPERS: usize = 3;

const VARIABLE_TYPES: [&str; 6] = [
    "[8 x i32]",
    "[32 x i8]",
    "<8 x float>",
    "{ i8, i16, float, ptr, <3 x float> }",
    "[2 x { double, i32, <2 x half> }]",
    "<{ i8, i64, i24, [19 x i8] }>",
];

/// Types to access memory as, and their sizes.
const ACCESS_TYPES: [(&str, u64); 14] = [
    ("i8", 1),
    ("i16", 2),
    ("i24", 3),
    ("i32", 4),
    ("float", 4),
    ("i64", 8),
    ("double", 8),
    ("ptr", 8),
    ("<2 x i16>", 4),
    ("<3 x float>", 12),
    ("<4 x i32>", 16),
    ("i128", 16),
    ("{ i32, [2 x i16], i64 }", 16),
    ("[3 x float]", 12),
];

pub fn generate(seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: String::new(),
        names: 0,
        callable: 0,
        loops: Vec::new(),
    };
    writer.line("@shared = internal addrspace(3) global [32 x i8] zeroinitializer".into());
    writer.line("@far = internal addrspace(1) global [32 x i8] zeroinitializer".into());
    for index in 0..HELPERS {
        let passing = if index == 1 { "byval([8 x i32]) align 4" } else { "" };
        writer
            .function(&format!("internal i64 @helper{index}(i64 %seed, ptr {passing} %outer)"), "");
        writer.callable += 1;
    }
    writer.function("i64 @run(i64 %seed)", "%outer = addrspacecast ptr addrspace(1) @far to ptr");
    writer.text
}

struct Writer {
    rng: Rng,
    text: String,
    names: u32,
    /// The helpers that have been written.
    callable: usize,
    /// Where `continue` and `break` go, for each open loop.
    loops: Vec<[String; 2]>,
}

impl Writer {
    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn value(&mut self, instruction: String) -> String {
        let name = self.name();
        self.line(format!("%{name} = {instruction}"));
        format!("%{name}")
    }

    fn function(&mut self, header: &str, opening: &str) {
        self.line(format!(
            "define {header} {{\n{opening}\n%hash = alloca i64\nstore i64 %seed, ptr %hash"
        ));
        for index in 0..VARIABLES {
            let (ty, byte) = (
                self.rng.choice(VARIABLE_TYPES).unwrap(),
                self.rng.choice([0, 0, 7, -91]).unwrap(),
            );
            self.line(format!("%v{index} = alloca {ty}, align 32"));
            self.line(format!(
                "call void @llvm.memset.p0.i64(ptr %v{index}, i8 {byte}, i64 32, i1 false)"
            ));
        }
        self.line("%cell = alloca ptr\nstore ptr %v0, ptr %cell".into());
        self.statements(3);
        self.statements(3);
        for index in 0..VARIABLES {
            for word in 0..VARIABLE_BYTES / 8 {
                let pointer = self.value(format!("getelementptr i64, ptr %v{index}, i32 {word}"));
                let word = self.value(format!("load i64, ptr {pointer}"));
                self.mix(&word);
            }
        }
        self.leave();
        self.line("}".into());
    }

    fn leave(&mut self) {
        let hash = self.value("load i64, ptr %hash".into());
        self.line(format!("ret i64 {hash}"));
    }

    /// Adds `value` to the hash, and gives the hash.
    fn mix(&mut self, value: &str) -> String {
        let old = self.value("load i64, ptr %hash".into());
        let sum = self.value(format!("add i64 {old}, {value}"));
        let product = self.value(format!("mul i64 {sum}, 6364136223846793005"));
        let high = self.value(format!("lshr i64 {product}, 29"));
        let new = self.value(format!("xor i64 {product}, {high}"));
        self.line(format!("store i64 {new}, ptr %hash"));
        new
    }

    /// A number that varies at run time.
    fn below(&mut self, limit: u64) -> String {
        let salt = self.rng.u8(..).to_string();
        let hash = self.mix(&salt);
        self.value(format!("urem i64 {hash}, {limit}"))
    }

    fn condition(&mut self) -> String {
        match self.rng.u32(..10) {
            0 => self.rng.bool().to_string(),
            1 => {
                let predicate = self
                    .rng
                    .choice(["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]);
                let (left, right) = (self.rng.i8(-1..2), self.rng.i8(-1..2));
                self.value(format!("icmp {} i8 {left}, {right}", predicate.unwrap()))
            }
            _ => {
                let number = self.below(2);
                self.value(format!("trunc i64 {number} to i1"))
            }
        }
    }

    fn variable(&mut self) -> String {
        match self.rng.u32(..40) {
            0..4 => "%outer".into(),
            4..6 => "addrspacecast (ptr addrspace(3) @shared to ptr)".into(),
            6..8 => self.value("load ptr, ptr %cell".into()),
            8 => {
                let (condition, left, right) = (self.condition(), self.variable(), self.variable());
                self.value(format!("select i1 {condition}, ptr {left}, ptr {right}"))
            }
            _ => format!("%v{}", self.rng.usize(..VARIABLES)),
        }
    }

    /// A pointer with room for `bytes`.
    fn place(&mut self, bytes: u64) -> String {
        let (variable, choices) = (self.variable(), VARIABLE_BYTES - bytes + 1);
        let offset = match self.rng.u32(..50) {
            0 => self.below(choices),
            1..12 => self.rng.u64(..choices).to_string(),
            _ => (self.rng.u64(..choices) & !3).to_string(),
        };
        self.value(format!("getelementptr i8, ptr {variable}, i64 {offset}"))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..5) {
            match self.rng.u32(..if depth == 0 { 10 } else { 17 }) {
                0..7 => self.access(),
                7 => self.call(),
                8 => self.early_exit(),
                9 => {
                    let variable = self.variable();
                    self.line(format!("store ptr {variable}, ptr %cell"));
                }
                10..13 => self.branch(depth - 1),
                13 => self.switch(depth - 1),
                _ => self.repeat(depth - 1),
            }
        }
    }

    fn access(&mut self) {
        let ((ty, bytes), length) =
            (self.rng.choice(ACCESS_TYPES).unwrap(), self.rng.u64(..=VARIABLE_BYTES));
        match self.rng.u32(..8) {
            0 => {
                let (to, from) = (self.place(length), self.place(length));
                self.line(format!("call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {from}, i64 {length}, i1 false)"));
            }
            1 => {
                let (to, byte) = (self.place(length), self.rng.i8(..));
                self.line(format!(
                    "call void @llvm.memset.p0.i64(ptr {to}, i8 {byte}, i64 {length}, i1 false)"
                ));
            }
            2..5 => {
                let place = self.place(8);
                let old = self.value(format!("load i64, ptr {place}, align 1"));
                let new = self.mix(&old);
                self.line(format!("store i64 {new}, ptr {place}, align 1"));
            }
            _ => {
                let (to, from) = (self.place(bytes), self.place(bytes));
                let value = self.value(format!("load {ty}, ptr {from}, align 1"));
                self.line(format!("store {ty} {value}, ptr {to}, align 1"));
            }
        }
    }

    fn call(&mut self) {
        if self.callable != 0 {
            let (index, seed, variable) =
                (self.rng.usize(..self.callable), self.below(1 << 40), self.variable());
            let passing = if index == 1 { "byval([8 x i32]) align 4" } else { "" };
            let result = self
                .value(format!("call i64 @helper{index}(i64 {seed}, ptr {passing} {variable})"));
            self.mix(&result);
        }
    }

    /// Returns, or continues or leaves any open loop.
    fn early_exit(&mut self) {
        let (condition, stay) = (self.condition(), self.name());
        if let Some(target) = self.rng.choice(self.loops.concat()) {
            self.line(format!("br i1 {condition}, label %{target}, label %{stay}\n{stay}:"));
        } else {
            let leave = self.name();
            self.line(format!("br i1 {condition}, label %{leave}, label %{stay}\n{leave}:"));
            self.leave();
            self.line(format!("{stay}:"));
        }
    }

    /// Writes an arm that jumps to `target`, and gives an entry for a phi there.
    fn arm(&mut self, label: &str, target: &str, depth: u32) -> String {
        self.line(format!("{label}:"));
        self.statements(depth);
        let last = self.name();
        self.line(format!("br label %{last}\n{last}:\nbr label %{target}"));
        format!("[ {}, %{last} ]", self.rng.u32(..3))
    }

    fn join(&mut self, label: &str, entries: &[String]) {
        self.line(format!("{label}:"));
        if self.rng.bool() {
            let phi = self.value(format!("phi i64 {}", entries.join(", ")));
            self.mix(&phi);
        }
    }

    fn branch(&mut self, depth: u32) {
        let (condition, arms, end) = (self.condition(), [self.name(), self.name()], self.name());
        self.line(format!("br i1 {condition}, label %{}, label %{}", arms[0], arms[1]));
        let entries = arms.map(|arm| self.arm(&arm, &end, depth));
        self.join(&end, &entries);
    }

    /// Some cases go straight to the end, and some arms fall through to the next.
    fn switch(&mut self, depth: u32) {
        let wide =
            if self.rng.u32(..6) == 0 { self.rng.u32(..16).to_string() } else { self.below(16) };
        let value = self.value(format!("trunc i64 {wide} to i4"));
        let [head, first, second, third, end] = [(); 5].map(|()| self.name());
        let mut entries = Vec::new();
        self.line(format!("br label %{head}\n{head}:\nswitch i4 {value}, label %{third} ["));
        for case in -8..8 {
            let Some(target) = [&first, &second, &third, &end].get(self.rng.usize(..6)).copied()
            else {
                continue;
            };
            self.line(format!("i4 {case}, label %{target}"));
            entries.extend((*target == end).then(|| format!("[ 9, %{head} ]")));
        }
        self.line("]".into());
        self.arm(&first, &second, depth);
        entries.extend([self.arm(&second, &end, depth), self.arm(&third, &end, depth)]);
        self.join(&end, &entries);
    }

    /// The header counts, so that any number of edges may go back to it.
    fn repeat(&mut self, depth: u32) {
        let ([header, body, end], rounds) = ([(); 3].map(|()| self.name()), self.below(4));
        let counter = self.value("alloca i64".into());
        self.line(format!("store i64 {rounds}, ptr {counter}\nbr label %{header}\n{header}:"));
        let left = self.value(format!("load i64, ptr {counter}"));
        let (fewer, done) = (
            self.value(format!("sub i64 {left}, 1")),
            self.value(format!("icmp eq i64 {left}, 0")),
        );
        self.line(format!(
            "store i64 {fewer}, ptr {counter}\nbr i1 {done}, label %{end}, label %{body}"
        ));
        self.loops.push([header.clone(), end.clone()]);
        self.arm(&body, &header, depth);
        self.loops.pop();
        self.line(format!("{end}:"));
    }
}
