//! Writes a program as C that clang compiles both for AMDGPU and, with `host.c`, for the host.

use super::program::{
    Expr, Id, KERNEL_NAME, Loop, MAX_ACCESS, Node, Op, Parameter, Place, Program, Sign, Space,
    Stmt, Type, outcome,
};
use super::walk::{Usage, used};

const PRELUDE: &str = r#"typedef unsigned char u8; typedef unsigned short u16;
typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
typedef float f32; typedef double f64;
#ifdef __AMDGCN__
#define KERNEL(size) __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, size)))
#define GLOBAL __attribute__((address_space(1)))
#define LDS __attribute__((address_space(3), loader_uninitialized))
#define IN_LDS __attribute__((address_space(3)))
#define TABLE __attribute__((address_space(4)))
#define ITEM_ID(axis, name) __builtin_amdgcn_workitem_id_##name()
#define GROUP_ID(axis, name) __builtin_amdgcn_workgroup_id_##name()
#define GROUP_COUNT(axis, name) ((TABLE u32 *)__builtin_amdgcn_implicitarg_ptr())[axis]
#define GROUP_SIZE(axis, name) (u32)((TABLE u16 *)__builtin_amdgcn_implicitarg_ptr())[6 + axis]
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), \
  __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#else
#define KERNEL(size)
#define GLOBAL
#define LDS
#define IN_LDS
#define TABLE
u32 host_item_id(int), host_group_id(int), host_group_count(int), host_group_size(int);
void host_barrier(void);
#define ITEM_ID(axis, name) host_item_id(axis)
#define GROUP_ID(axis, name) host_group_id(axis)
#define GROUP_COUNT(axis, name) host_group_count(axis)
#define GROUP_SIZE(axis, name) host_group_size(axis)
#define BARRIER() host_barrier()
#endif
"#;

impl Program {
    pub fn to_c(&self) -> String {
        let mut writer = Writer { program: self, text: PRELUDE.into(), depth: 0 };
        writer.kernel();
        writer.host_entry();
        writer.text
    }
}

struct Writer<'a> {
    program: &'a Program,
    text: String,
    depth: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
        self.depth += usize::from(line.ends_with('{'));
    }

    fn kernel(&mut self) {
        let (program, usage) = (self.program, Usage::of(self.program));
        let mut locals = Vec::new();
        for (number, array) in used(&program.arrays, &usage.arrays) {
            let (ty, length, alignment) =
                (name(array.ty), array.length, array.ty.bytes() * MAX_ACCESS);
            let declared =
                format!("{ty} a{number}[{length}] __attribute__((aligned({alignment})))");
            match array.space {
                Space::Input => {}
                Space::Output => locals.push(format!("a{number} += (u64)global * {length};")),
                Space::Private => locals.push(format!("{declared};")),
                Space::Lds => self.line(format!("static LDS {declared};")),
                Space::Table => {
                    let values = list(array.contents.iter().map(|&bits| constant(array.ty, bits)));
                    self.line(format!("static const TABLE {declared} = {{{values}}};"));
                }
            }
        }
        let restrict = if program.restrict { "restrict " } else { "" };
        let parameters = list(program.parameters.iter().map(|&parameter| match parameter {
            Parameter::Scalar(scalar) => format!("{} s{scalar}", name(program.scalars[scalar].0)),
            Parameter::Buffer(array) => {
                format!("GLOBAL {} *{restrict}a{array}", name(program.arrays[array].ty))
            }
        }));
        self.line(format!(
            "KERNEL({}) void {KERNEL_NAME}({parameters}) {{",
            program.max_group_size
        ));
        self.line(format!("u32 local = {};", value(&program.local_id())));
        self.line(format!("u32 global = {};", value(&program.global_id())));
        locals.iter().for_each(|local| self.line(local));
        for (number, &ty) in used(&program.variables, &usage.variables) {
            self.line(format!("{} v{number} = 0;", name(ty)));
        }
        self.body(&program.body);
        self.line("}");
    }

    fn host_entry(&mut self) {
        let program = self.program;
        let argument = |(position, &parameter)| match parameter {
            Parameter::Buffer(_) => format!("arguments[{position}]"),
            Parameter::Scalar(scalar) => {
                format!("*({} *)arguments[{position}]", name(program.scalars[scalar].0))
            }
        };
        let arguments = list(program.parameters.iter().enumerate().map(argument));
        self.line("#ifndef __AMDGCN__");
        self.line(format!("void host_entry(void **arguments) {{ {KERNEL_NAME}({arguments}); }}"));
        self.line("#endif");
    }

    fn body(&mut self, body: &[Stmt]) {
        for statement in body {
            self.statement(statement);
            if let Some(label) = statement.label() {
                self.line(format!("after{label}:;"));
            }
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Assign(variable, new) => self.line(format!("v{variable} = {};", value(new))),
            Stmt::Load(variables, place) => {
                self.access(place, variables.len(), "", true);
                for (lane, variable) in variables.iter().enumerate() {
                    self.line(format!("v{variable} = wide[{lane}];"));
                }
                self.line("}");
            }
            Stmt::Store(place, values) if values.len() == 1 => {
                let (array, index) = (place.array, value(&place.index));
                self.line(format!("a{array}[{index}] = {};", value(&values[0])));
            }
            Stmt::Store(place, values) => {
                self.access(place, values.len(), &list(values.iter().map(value)), false);
                self.line("}");
            }
            Stmt::If(condition, then, otherwise) => {
                self.line(format!("if ({}) {{", value(condition)));
                self.body(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.body(otherwise);
                }
                self.line("}");
            }
            Stmt::Loop(repeat) => self.repeat(repeat),
            Stmt::Block(_, body) => self.body(body),
            Stmt::Switch(_, chosen, cases) => {
                self.line(format!("switch ({}) {{", value(chosen)));
                for case in cases {
                    let labels = case.values.iter().map(|value| format!("case {value}ul:"));
                    let labels: String = labels.collect();
                    self.line(if labels.is_empty() { "default:;".into() } else { labels + ";" });
                    self.body(&case.body);
                }
                self.line("}");
            }
            Stmt::Break(label) => self.line(format!("goto after{label};")),
            Stmt::Continue(label) => self.line(format!("goto step{label};")),
            Stmt::Return => self.line("return;"),
            Stmt::Barrier => self.line("BARRIER();"),
        }
    }

    fn repeat(&mut self, repeat: &Loop) {
        let test = format!("while ({})", value(&repeat.condition));
        self.line(if repeat.tests_first { format!("{test} {{") } else { "do {".into() });
        self.body(&repeat.body);
        self.line(format!("step{}:;", repeat.label));
        self.body(&repeat.step);
        self.line(if repeat.tests_first { "}".into() } else { format!("}} {test};") });
    }

    /// Opens a scope in which the vector `wide` starts as `values`, then is loaded or stored.
    fn access(&mut self, place: &Place, lanes: usize, values: &str, loads: bool) {
        let array = &self.program.arrays[place.array];
        let (ty, alignment) = (name(array.ty), place.alignment * array.ty.bytes());
        let space = match array.space {
            Space::Input | Space::Output => "GLOBAL",
            Space::Table => "TABLE",
            Space::Lds => "IN_LDS",
            Space::Private => "",
        };
        let attributes = format!("ext_vector_type({lanes}), aligned({alignment}), may_alias");
        self.line("{");
        self.line(format!("typedef {ty} vector __attribute__(({attributes}));"));
        self.line(format!("vector wide = {{{values}}};"));
        let start = format!("a{} + {}", place.array, value(&place.index));
        self.line(format!("{space} {ty} *start = ({space} {ty} *)({start});"));
        // In C, a vector of three takes the room of four.
        let parts = if lanes.is_power_of_two() {
            vec![("wide".into(), format!("*({space} vector *)start"))]
        } else {
            (0..lanes).map(|lane| (format!("wide[{lane}]"), format!("start[{lane}]"))).collect()
        };
        for (held, stored) in parts {
            let (to, from) = if loads { (held, stored) } else { (stored, held) };
            self.line(format!("{to} = {from};"));
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn name(ty: Type) -> String {
    match ty {
        Type::Bool => "_Bool".into(),
        Type::F32 | Type::F64 => format!("f{}", ty.bits()),
        _ => format!("u{}", ty.bits()),
    }
}

fn constant(ty: Type, bits: u64) -> String {
    if !ty.is_float() {
        return format!("({}){bits:#x}ul", name(ty));
    }
    let number = match ty.decode_float(bits) {
        number if number.is_nan() => "__builtin_nan(\"\")".into(),
        number => format!("{number:e}").replace("inf", "__builtin_inf()"),
    };
    format!("({}){number}", name(ty))
}

/// The text binds as tightly as a cast, and has exactly the expression's type.
fn value(expr: &Expr) -> String {
    let id = |what: &str, axis: usize| format!("{what}({axis}, {})", ["x", "y", "z"][axis]);
    match expr.node {
        Node::Constant(bits) => constant(expr.ty, bits),
        Node::Variable(variable) => format!("v{variable}"),
        Node::Scalar(scalar) => format!("s{scalar}"),
        Node::Id(Id::Item(axis)) => id("ITEM_ID", axis),
        Node::Id(Id::Group(axis)) => id("GROUP_ID", axis),
        Node::Id(Id::GroupSize(axis)) => id("GROUP_SIZE", axis),
        Node::Id(Id::GroupCount(axis)) => id("GROUP_COUNT", axis),
        Node::Id(Id::Local) => "local".into(),
        Node::Id(Id::Global) => "global".into(),
        Node::Load(array) => format!("a{array}[{}]", value(&expr.operands[0])),
        Node::Apply(op) => format!("({})({})", name(expr.ty), apply(op, expr.ty, &expr.operands)),
    }
}

fn with_sign(sign: Sign, expr: &Expr) -> String {
    match (sign, expr.ty) {
        (Sign::Signed, Type::Bool) => format!("-(int){}", value(expr)),
        (Sign::Signed, ty) if ty.is_integer() => format!("(i{}){}", ty.bits(), value(expr)),
        _ => value(expr),
    }
}

fn apply(op: Op, to: Type, operands: &[Expr]) -> String {
    use Sign::{Signed, Unsigned};
    let bits = operands[0].ty.bits();
    let operand = |number: usize| value(&operands[number]);
    let infix = |sign, symbol: &str| {
        format!("{} {symbol} {}", with_sign(sign, &operands[0]), with_sign(sign, &operands[1]))
    };
    // Narrow operands would be promoted to `int`, which must not overflow.
    let wrapping = |symbol| format!("(u{}){}", bits.max(32), infix(Unsigned, symbol));
    let call = |sign, name: &str| {
        format!("__builtin_{name}({})", list(operands.iter().map(|expr| with_sign(sign, expr))))
    };
    let math = |name: &str| call(Unsigned, &format!("{name}{}", if bits == 32 { "f" } else { "" }));
    let ordered = |outcomes: u8| match outcomes {
        6 => call(Unsigned, "islessgreater"),
        7 => format!("!{}", call(Unsigned, "isunordered")),
        _ => infix(Unsigned, relation(outcomes)),
    };
    match op {
        Op::Add => wrapping("+"),
        Op::Sub => wrapping("-"),
        Op::Mul => wrapping("*"),
        Op::ShiftLeft => wrapping("<<"),
        Op::Div(sign) => infix(sign, "/"),
        Op::Rem(sign) => infix(sign, "%"),
        Op::And => infix(Unsigned, "&"),
        Op::Or => infix(Unsigned, "|"),
        Op::Xor => infix(Unsigned, "^"),
        Op::ShiftRight(sign) => infix(sign, ">>"),
        Op::Min(sign) => call(sign, "elementwise_min"),
        Op::Max(sign) => call(sign, "elementwise_max"),
        Op::SaturatingAdd(sign) => call(sign, "elementwise_add_sat"),
        Op::SaturatingSub(sign) => call(sign, "elementwise_sub_sat"),
        Op::Abs => call(Signed, "elementwise_abs"),
        Op::CountOnes => call(Unsigned, "popcountg"),
        Op::LeadingZeros => format!("__builtin_clzg({}, {bits})", operand(0)),
        Op::TrailingZeros => format!("__builtin_ctzg({}, {bits})", operand(0)),
        Op::SwapBytes => call(Unsigned, &format!("bswap{bits}")),
        Op::ReverseBits => call(Unsigned, &format!("bitreverse{bits}")),
        Op::FunnelLeft => call(Unsigned, "elementwise_fshl"),
        Op::FunnelRight => call(Unsigned, "elementwise_fshr"),
        Op::Compare(sign, outcomes) => infix(sign, relation(outcomes)),
        Op::FAdd => infix(Unsigned, "+"),
        Op::FSub => infix(Unsigned, "-"),
        Op::FMul => infix(Unsigned, "*"),
        Op::FDiv => infix(Unsigned, "/"),
        Op::FMin => math("fmin"),
        Op::FMax => math("fmax"),
        Op::CopySign => math("copysign"),
        Op::Fma => math("fma"),
        Op::FNeg => format!("-{}", operand(0)),
        Op::FAbs => math("fabs"),
        Op::Sqrt => math("sqrt"),
        Op::Floor => math("floor"),
        Op::Ceil => math("ceil"),
        Op::Trunc => math("trunc"),
        Op::RoundEven => math("rint"),
        Op::RoundAway => math("round"),
        Op::FCompare(outcomes) if outcomes & outcome::UNORDERED == 0 => ordered(outcomes),
        Op::FCompare(outcomes) => format!("!({})", ordered(!outcomes & 7)),
        Op::Convert(_) if to == Type::Bool => format!("{} & 1", operand(0)),
        Op::Convert(Signed) if operands[0].ty.is_float() && to.is_integer() => {
            format!("(i{}){}", to.bits(), operand(0))
        }
        Op::Convert(sign) => with_sign(sign, &operands[0]),
        Op::Bitcast => format!("__builtin_bit_cast({}, {})", name(to), operand(0)),
        Op::Select | Op::Choose => format!("{} ? {} : {}", operand(0), operand(1), operand(2)),
        Op::AndThen => infix(Unsigned, "&&"),
        Op::OrElse => infix(Unsigned, "||"),
    }
}

fn relation(outcomes: u8) -> &'static str {
    ["==", ">", ">=", "<", "<=", "!="][usize::from(outcomes) - 1]
}
