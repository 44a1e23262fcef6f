//! Writes a program as LLVM IR. Variables are `alloca`s, which the compiler promotes.

mod disguise;

use fastrand::Rng;

use super::Feature;
use super::program::{
    Array, Case, Expr, Id, KERNEL_NAME, Label, Loop, MAX_ACCESS, Node, Op, Parameter, Program,
    Sign, Space, Stmt, Type,
};
use super::walk::{Usage, used};

impl Program {
    /// Only what LLVM can compile too.
    pub fn to_ir(&self) -> String {
        self.write_ir(&[])
    }

    /// Some operations take roundabout ways to their results.
    pub fn to_disguised_ir(&self) -> String {
        self.write_ir(&self.disguises)
    }

    fn write_ir(&self, disguises: &[Feature]) -> String {
        let mut writer = Writer {
            program: self,
            text: String::new(),
            functions: String::new(),
            block: String::new(),
            names: 0,
            disguises,
            rng: Rng::with_seed(self.variables.len() as u64),
        };
        writer.module();
        writer.text + &writer.functions
    }
}

struct Writer<'a> {
    program: &'a Program,
    text: String,
    /// The open block; empty after a terminator.
    block: String,
    names: usize,
    /// Those that the kernel calls.
    functions: String,
    disguises: &'a [Feature],
    rng: Rng,
}

impl Writer<'_> {
    fn module(&mut self) {
        let (program, usage) = (self.program, Usage::of(self.program));
        self.text += "target triple = \"amdgcn-amd-amdhsa\"\n\n";
        for (number, array) in used(&program.arrays, &usage.arrays) {
            let definition = match array.space {
                Space::Lds => format!("addrspace(3) global {} poison", array_type(array)),
                Space::Table => {
                    let ty = array.ty;
                    let element = |&bits: &u64| format!("{} {}", name(ty), constant(ty, bits));
                    let elements = list(array.contents.iter().map(element));
                    format!("addrspace(4) constant {} [{elements}]", array_type(array))
                }
                _ => continue,
            };
            let alignment = array.ty.bytes() * MAX_ACCESS;
            self.text += &format!("@a{number} = internal {definition}, align {alignment}\n");
        }
        let noalias = if program.restrict { "noalias " } else { "" };
        let parameters = list(program.parameters.iter().enumerate().map(|(place, &parameter)| {
            let inreg = if place < program.scalars.len() % 3 * 4 { "inreg " } else { "" };
            match parameter {
                Parameter::Scalar(scalar) => {
                    format!("{} {inreg}%s{scalar}", name(program.scalars[scalar].0))
                }
                Parameter::Buffer(array) => format!("ptr addrspace(1) {inreg}{noalias}%a{array}"),
            }
        }));
        self.text += &format!("define amdgpu_kernel void @{KERNEL_NAME}({parameters}) #0 {{\n");
        if self.outlines_body() {
            self.text += &format!("  call void @body({parameters})\n  ret void\n}}\n");
            self.text += &format!("define internal void @body({parameters}) noinline #0 {{\n");
        }
        self.enter("entry");
        self.prologue(&usage);
        self.body(&program.body);
        self.end("ret void".into());
        let size = program.max_group_size;
        self.text +=
            &format!("}}\n\nattributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,{size}\" }}\n");
    }

    fn prologue(&mut self, usage: &Usage) {
        let program = self.program;
        for (number, &ty) in used(&program.variables, &usage.variables) {
            self.line(format!("%v{number} = alloca {}, addrspace(5)", name(ty)));
            self.assign(number, &constant(ty, 0));
        }
        // The disguises use the local id, so they cannot apply to it.
        let disguises = std::mem::take(&mut self.disguises);
        let has_output = used(&program.arrays, &usage.arrays).any(|it| it.1.space == Space::Output);
        let global = (usage.global_id || has_output).then(|| ("global", program.global_id()));
        let needs_local = usage.local_id || global.is_some() || !disguises.is_empty();
        for (name, id) in
            needs_local.then(|| ("local", program.local_id())).into_iter().chain(global)
        {
            let id = self.value(&id);
            self.line(format!("%{name} = add i32 {id}, 0"));
        }
        self.disguises = disguises;
        for (number, array) in used(&program.arrays, &usage.arrays) {
            let (ty, alignment) = (array_type(array), array.ty.bytes() * MAX_ACCESS);
            if array.space == Space::Private {
                self.line(format!("%a{number} = alloca {ty}, align {alignment}, addrspace(5)"));
            } else if array.space == Space::Output {
                let slice = format!("getelementptr {ty}, ptr addrspace(1) %a{number}, i32 %global");
                self.line(format!("%a{number}.own = {slice}"));
            }
        }
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}.{}", self.names)
    }

    fn line(&mut self, line: String) {
        if self.block.is_empty() {
            let dead = self.fresh("dead");
            self.enter(&dead);
        }
        self.text += &format!("  {line}\n");
    }

    fn compute(&mut self, instruction: String) -> String {
        let result = self.fresh("%t");
        self.line(format!("{result} = {instruction}"));
        result
    }

    fn end(&mut self, terminator: String) {
        self.line(terminator);
        self.block.clear();
    }

    /// Does nothing if the block has ended already.
    fn jump(&mut self, target: &str) {
        if !self.block.is_empty() {
            self.end(format!("br label %{target}"));
        }
    }

    /// Starts a block. The open one falls into it.
    fn enter(&mut self, block: &str) {
        self.jump(block);
        self.text += &format!("{block}:\n");
        self.block = block.into();
    }

    fn body(&mut self, body: &[Stmt]) {
        for statement in body {
            self.statement(statement);
            if let Some(label) = statement.label() {
                self.enter(&format!("after{label}"));
            }
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Assign(variable, value) => {
                let value = self.value(value);
                self.assign(*variable, &value);
            }
            Stmt::Load(variables, place) => {
                let element = name(self.program.arrays[place.array].ty);
                let ty = format!("<{} x {element}>", variables.len());
                let address = self.address(place.array, &place.index, place.alignment);
                let vector = self.compute(format!("load {ty}, {address}"));
                for (lane, &variable) in variables.iter().enumerate() {
                    let value = self.compute(format!("extractelement {ty} {vector}, i32 {lane}"));
                    self.assign(variable, &value);
                }
            }
            Stmt::Store(place, values) => {
                let value = self.vector(values);
                let address = self.address(place.array, &place.index, place.alignment);
                self.line(format!("store {value}, {address}"));
            }
            Stmt::If(condition, then, otherwise) => {
                let [yes, no, join] = ["then", "else", "join"].map(|stem| self.fresh(stem));
                self.branch(condition, &yes, if otherwise.is_empty() { &join } else { &no });
                self.enter(&yes);
                self.body(then);
                if !otherwise.is_empty() {
                    self.jump(&join);
                    self.enter(&no);
                    self.body(otherwise);
                }
                self.enter(&join);
            }
            Stmt::Loop(repeat) => self.repeat(repeat),
            Stmt::Block(_, body) => self.body(body),
            Stmt::Switch(label, value, cases) => self.switch(*label, value, cases),
            Stmt::Break(label) => self.jump(&format!("after{label}")),
            Stmt::Continue(label) => self.jump(&format!("step{label}")),
            Stmt::Return => self.end("ret void".into()),
            Stmt::Barrier => {
                self.line("fence syncscope(\"workgroup\") release".into());
                self.line("call void @llvm.amdgcn.s.barrier()".into());
                self.line("fence syncscope(\"workgroup\") acquire".into());
            }
        }
    }

    fn assign(&mut self, variable: usize, value: &str) {
        let ty = name(self.program.variables[variable]);
        self.line(format!("store {ty} {value}, ptr addrspace(5) %v{variable}"));
    }

    fn repeat(&mut self, repeat: &Loop) {
        let [test, body, step, after] =
            ["test", "body", "step", "after"].map(|stem| format!("{stem}{}", repeat.label));
        if repeat.tests_first {
            self.enter(&test);
            self.branch(&repeat.condition, &body, &after);
        }
        self.enter(&body);
        self.body(&repeat.body);
        self.enter(&step);
        self.body(&repeat.step);
        if repeat.tests_first {
            self.jump(&test);
        } else {
            self.branch(&repeat.condition, &body, &after);
        }
    }

    fn switch(&mut self, label: Label, value: &Expr, cases: &[Case]) {
        let block = |number: usize| format!("case{label}.{number}");
        let default = cases.iter().position(|case| case.values.is_empty());
        let default = default.map_or(format!("after{label}"), block);
        let mut table = String::new();
        for (number, case) in cases.iter().enumerate() {
            for &bits in &case.values {
                let (ty, bits) = (name(value.ty), constant(value.ty, bits));
                table += &format!("    {ty} {bits}, label %{}\n", block(number));
            }
        }
        let value = self.typed(value);
        self.end(format!("switch {value}, label %{default} [\n{table}  ]"));
        for (number, case) in cases.iter().enumerate() {
            self.enter(&block(number));
            self.body(&case.body);
        }
    }

    fn branch(&mut self, condition: &Expr, yes: &str, no: &str) {
        if let Node::Apply(op @ (Op::AndThen | Op::OrElse)) = condition.node {
            let second = self.fresh("second");
            let targets: [&str; 2] = if op == Op::AndThen { [&second, no] } else { [yes, &second] };
            self.branch(&condition.operands[0], targets[0], targets[1]);
            self.enter(&second);
            self.branch(&condition.operands[1], yes, no);
        } else {
            let condition = self.typed(condition);
            self.end(format!("br {condition}, label %{yes}, label %{no}"));
        }
    }

    /// The pointer and alignment of an access.
    fn address(&mut self, array: usize, index: &Expr, alignment: usize) -> String {
        let Array { space, ty, .. } = self.program.arrays[array];
        let (space, base) = match space {
            Space::Input => (1, format!("%a{array}")),
            Space::Output => (1, format!("%a{array}.own")),
            Space::Lds => (3, format!("@a{array}")),
            Space::Table => (4, format!("@a{array}")),
            Space::Private => (5, format!("%a{array}")),
        };
        let (pointer, index) = (format!("ptr addrspace({space})"), self.typed(index));
        let element = format!("getelementptr inbounds {}, {pointer} {base}, {index}", name(ty));
        format!("{pointer} {}, align {}", self.compute(element), alignment * ty.bytes())
    }

    /// One value stays a scalar.
    fn vector(&mut self, values: &[Expr]) -> String {
        if let [value] = values {
            return self.typed(value);
        }
        let ty = format!("<{} x {}>", values.len(), name(values[0].ty));
        let mut vector = "poison".to_owned();
        for (lane, value) in values.iter().enumerate() {
            let value = self.typed(value);
            vector = self.compute(format!("insertelement {ty} {vector}, {value}, i32 {lane}"));
        }
        format!("{ty} {vector}")
    }

    fn typed(&mut self, expr: &Expr) -> String {
        format!("{} {}", name(expr.ty), self.value(expr))
    }

    fn value(&mut self, expr: &Expr) -> String {
        let (ty, operands) = (name(expr.ty), &expr.operands);
        let truth = |bits| Expr::constant(Type::Bool, bits);
        match expr.node {
            Node::Constant(bits) => constant(expr.ty, bits),
            Node::Variable(number) => {
                self.compute(format!("load {ty}, ptr addrspace(5) %v{number}"))
            }
            Node::Scalar(scalar) => format!("%s{scalar}"),
            Node::Id(id) => self.id(id),
            Node::Load(array) => {
                let address = self.address(array, &operands[0], 1);
                self.compute(format!("load {ty}, {address}"))
            }
            Node::Apply(Op::Choose) => self.choose(&operands[0], [&operands[1], &operands[2]]),
            Node::Apply(Op::AndThen) => self.choose(&operands[0], [&operands[1], &truth(0)]),
            Node::Apply(Op::OrElse) => self.choose(&operands[0], [&truth(1), &operands[1]]),
            Node::Apply(op) => self.apply(op, expr),
        }
    }

    fn choose(&mut self, condition: &Expr, arms: [&Expr; 2]) -> String {
        let [yes, no, join] = ["yes", "no", "chosen"].map(|stem| self.fresh(stem));
        self.branch(condition, &yes, &no);
        let mut entries = Vec::new();
        for (block, arm) in [yes, no].iter().zip(arms) {
            self.enter(block);
            let value = self.value(arm);
            entries.push(format!("[{value}, %{}]", self.block));
            self.jump(&join);
        }
        self.enter(&join);
        self.compute(format!("phi {} {}", name(arms[0].ty), entries.join(", ")))
    }

    fn id(&mut self, id: Id) -> String {
        let read = |what: &str, axis: usize| {
            format!("call i32 @llvm.amdgcn.{what}.id.{}()", ["x", "y", "z"][axis])
        };
        match id {
            Id::Item(axis) => self.compute(read("workitem", axis)),
            Id::Group(axis) => self.compute(read("workgroup", axis)),
            Id::GroupCount(axis) => self.hidden_argument("i32", 4 * axis),
            Id::GroupSize(axis) => {
                let size = self.hidden_argument("i16", 12 + 2 * axis);
                self.compute(format!("zext i16 {size} to i32"))
            }
            Id::Local => "%local".into(),
            Id::Global => "%global".into(),
        }
    }

    fn hidden_argument(&mut self, ty: &str, offset: usize) -> String {
        let base = self.compute("call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()".into());
        let at = self.compute(format!("getelementptr i8, ptr addrspace(4) {base}, i64 {offset}"));
        self.compute(format!("load {ty}, ptr addrspace(4) {at}"))
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn name(ty: Type) -> String {
    match ty {
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        _ => format!("i{}", ty.bits()),
    }
}

fn array_type(array: &Array) -> String {
    format!("[{} x {}]", array.length, name(array.ty))
}

fn constant(ty: Type, bits: u64) -> String {
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 | Type::F64 => format!("0x{:016X}", ty.decode_float(bits).to_bits()),
        _ => ty.signed(bits).to_string(),
    }
}

/// The instruction for `expr`, whose operands have been computed as `values`.
fn instruction(op: Op, expr: &Expr, values: &[String]) -> String {
    let (from, to) = (expr.operands[0].ty, expr.ty);
    let typed = |(operand, value): (&Expr, &String)| format!("{} {value}", name(operand.ty));
    let typed = list(expr.operands.iter().zip(values).map(typed));
    let plain = |opcode: &str| format!("{opcode} {} {}", name(from), values.join(", "));
    let cast = |opcode: &str| format!("{opcode} {typed} to {}", name(to));
    let call_with = |intrinsic: &str, more: &str| {
        let kind = if to.is_float() { 'f' } else { 'i' };
        format!("call {} @llvm.{intrinsic}.{kind}{}({typed}{more})", name(to), to.bits())
    };
    let call = |intrinsic: &str| call_with(intrinsic, "");
    let by = |sign, signed, unsigned| if sign == Sign::Signed { signed } else { unsigned };
    let relation = |outcomes: u8| ["eq", "gt", "ge", "lt", "le", "ne"][usize::from(outcomes) - 1];
    match op {
        Op::Add => plain("add"),
        Op::Sub => plain("sub"),
        Op::Mul => plain("mul"),
        Op::Div(sign) => plain(by(sign, "sdiv", "udiv")),
        Op::Rem(sign) => plain(by(sign, "srem", "urem")),
        Op::And => plain("and"),
        Op::Or => plain("or"),
        Op::Xor => plain("xor"),
        Op::ShiftLeft => plain("shl"),
        Op::ShiftRight(sign) => plain(by(sign, "ashr", "lshr")),
        Op::Min(sign) => call(by(sign, "smin", "umin")),
        Op::Max(sign) => call(by(sign, "smax", "umax")),
        Op::SaturatingAdd(sign) => call(by(sign, "sadd.sat", "uadd.sat")),
        Op::SaturatingSub(sign) => call(by(sign, "ssub.sat", "usub.sat")),
        Op::Abs => call_with("abs", ", i1 false"),
        Op::CountOnes => call("ctpop"),
        Op::LeadingZeros => call_with("ctlz", ", i1 false"),
        Op::TrailingZeros => call_with("cttz", ", i1 false"),
        Op::SwapBytes => call("bswap"),
        Op::ReverseBits => call("bitreverse"),
        Op::FunnelLeft => call("fshl"),
        Op::FunnelRight => call("fshr"),
        Op::Compare(sign, outcomes) => match relation(outcomes) {
            relation @ ("eq" | "ne") => plain(&format!("icmp {relation}")),
            relation => plain(&format!("icmp {}{relation}", by(sign, "s", "u"))),
        },
        Op::FAdd => plain("fadd"),
        Op::FSub => plain("fsub"),
        Op::FMul => plain("fmul"),
        Op::FDiv => plain("fdiv"),
        Op::FMin => call("minnum"),
        Op::FMax => call("maxnum"),
        Op::CopySign => call("copysign"),
        Op::Fma => call("fma"),
        Op::FNeg => plain("fneg"),
        Op::FAbs => call("fabs"),
        Op::Sqrt => call("sqrt"),
        Op::Floor => call("floor"),
        Op::Ceil => call("ceil"),
        Op::Trunc => call("trunc"),
        Op::RoundEven => call("rint"),
        Op::RoundAway => call("round"),
        Op::FCompare(outcomes) => plain(&match outcomes {
            ..7 => format!("fcmp o{}", relation(outcomes)),
            7 => "fcmp ord".into(),
            8 => "fcmp uno".into(),
            9.. => format!("fcmp u{}", relation(outcomes - 8)),
        }),
        Op::Convert(sign) => {
            cast(match (from.is_float(), to.is_float(), from.bits() < to.bits()) {
                (true, true, true) => "fpext",
                (true, true, false) => "fptrunc",
                (true, false, _) => by(sign, "fptosi", "fptoui"),
                (false, true, _) => by(sign, "sitofp", "uitofp"),
                (false, false, true) => by(sign, "sext", "zext"),
                (false, false, false) => "trunc",
            })
        }
        Op::Bitcast => cast("bitcast"),
        Op::Select => format!("select {typed}"),
        Op::Choose | Op::AndThen | Op::OrElse => unreachable!("{op:?} branches"),
    }
}
