//! The text of function bodies.

use super::values::{keywords, list, show};
use crate::*;
use std::fmt::{self, Display, Formatter};

pub fn write_body(f: &mut Formatter, module: &Module, function: &Function) -> fmt::Result {
    let mut numbers = vec![usize::MAX; function.insts.len()];
    let results = function.placed().filter(|&id| function[id].ty != Type::VOID);
    for (number, id) in (0..function.params.len()).map(InstId::new).chain(results).enumerate() {
        numbers[id.index()] = number;
    }
    let printer = Printer { module, function, numbers };
    writeln!(f, " {{")?;
    for block in function.block_ids() {
        writeln!(f, "b{}:", block.0)?;
        for &id in &function[block] {
            f.write_str("  ")?;
            if function[id].ty != Type::VOID {
                write!(f, "{} = ", printer.value(id.into()))?;
            }
            printer.write_operation(f, &function[id], function.operands(id))?;
            printer.write_attachments(f, &function[id])?;
            writeln!(f)?;
        }
    }
    writeln!(f, "}}")
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    numbers: Vec<usize>,
}

impl Printer<'_> {
    fn value(&self, value: Value) -> impl Display {
        show(move |f| match value.kind() {
            ValueKind::Inst(id) => write!(f, "%{}", self.numbers[id.index()]),
            ValueKind::Const(constant) => self.module.write_constant(f, constant),
            ValueKind::Block(block) => write!(f, "%b{}", block.0),
        })
    }

    fn type_of(&self, value: Value) -> impl Display {
        self.module.types.display_whole(self.function.type_of(&self.module.constants, value))
    }

    fn typed(&self, values: &[Value]) -> impl Display {
        list(values.iter().map(move |&value| {
            show(move |f| write!(f, "{} {}", self.type_of(value), self.value(value)))
        }))
    }

    fn write_operation(&self, f: &mut Formatter, inst: &Inst, operands: &[Value]) -> fmt::Result {
        f.write_str(inst.op.keyword())?;
        if matches!(inst.op, Op::Load(access) | Op::Store(access) if access.ordering != Ordering::NotAtomic)
        {
            f.write_str(" atomic")?;
        }
        keywords(inst.flags).fmt(f)?;
        let types = &self.module.types;
        let (ty, all) = (types.display_whole(inst.ty), self.typed(operands));
        let pair =
            show(|f| write!(f, "{}, {}", self.typed(&operands[..1]), self.value(operands[1])));
        match inst.op {
            Op::Binary(_) => write!(f, " {pair}"),
            Op::ICmp(predicate) => write!(f, " {} {pair}", predicate.keyword()),
            Op::FCmp(predicate) => write!(f, " {} {pair}", predicate.keyword()),
            Op::Cast(_) => write!(f, " {all} to {ty}"),
            Op::ExtractValue | Op::InsertValue => {
                let (values, indices) =
                    operands.split_at(if inst.op == Op::ExtractValue { 1 } else { 2 });
                write!(
                    f,
                    " {}, {}",
                    self.typed(values),
                    list(indices.iter().map(|&index| self.value(index)))
                )
            }
            Op::GetElementPtr(source) => write!(f, " {}, {all}", types.display_whole(source)),
            Op::DynamicAlloca { align } => {
                write!(
                    f,
                    " i8, {all}, align {}, addrspace({})",
                    align.bytes(),
                    address_space::PRIVATE
                )
            }
            Op::Alloca { ty, align } => {
                write!(f, " {}", types.display_whole(ty))?;
                if self.module.int_of(operands[0]) != Some(1) {
                    write!(f, ", {all}")?;
                }
                write!(
                    f,
                    ", align {}, addrspace({})",
                    align.bytes(),
                    types.address_space(inst.ty).unwrap_or_default()
                )
            }
            Op::Load(access) => {
                write!(f, " {ty}, {all}{}", self.access(access, Ordering::NotAtomic))
            }
            Op::Store(access) => {
                write!(
                    f,
                    " {}{}",
                    self.typed(&[operands[1], operands[0]]),
                    self.access(access, Ordering::NotAtomic)
                )
            }
            Op::AtomicRmw(op, access) => {
                write!(f, " {} {all}{}", op.keyword(), self.access(access, Ordering::NotAtomic))
            }
            Op::CmpXchg(on_failure, access) => {
                write!(f, " {all}{}", self.access(access, on_failure))
            }
            Op::Fence { ordering, scope } => self.write_ordering(f, scope, ordering),
            Op::Call { callee, attributes } => {
                self.write_call(f, inst.ty, callee, attributes, operands)
            }
            Op::Phi => {
                let entry = |pair: &[Value]| {
                    format!("[ {}, {} ]", self.value(pair[0]), self.value(pair[1]))
                };
                write!(f, " {ty} {}", list(operands.chunks(2).map(entry)))
            }
            Op::Switch => {
                write!(f, " {} [", self.typed(&operands[..2]))?;
                operands[2..].chunks(2).try_for_each(|case| write!(f, " {}", self.typed(case)))?;
                f.write_str(" ]")
            }
            Op::Return if operands.is_empty() => f.write_str(" void"),
            Op::Unreachable => Ok(()),
            _ => write!(f, " {all}"),
        }
    }

    fn write_ordering(&self, f: &mut Formatter, scope: Symbol, ordering: Ordering) -> fmt::Result {
        if scope != Symbol::EMPTY {
            write!(f, " syncscope({})", self.module.display_string(scope))?;
        }
        if ordering == Ordering::NotAtomic { Ok(()) } else { write!(f, " {}", ordering.keyword()) }
    }

    fn access(&self, access: Access, on_failure: Ordering) -> impl Display {
        show(move |f| {
            self.write_ordering(f, access.scope, access.ordering)?;
            self.write_ordering(f, Symbol::EMPTY, on_failure)?;
            write!(f, ", align {}", access.align.bytes())
        })
    }

    fn write_call(
        &self,
        f: &mut Formatter,
        result: Type,
        callee: Callee,
        attributes: CallAttributes,
        mut arguments: &[Value],
    ) -> fmt::Result {
        let module = self.module;
        let result = module.types.display_whole(result);
        match callee {
            Callee::Intrinsic(name) => write!(f, " {result} {}", module.display_name(name))?,
            Callee::Direct(name) => {
                let Some(Definition::Function(index)) = module.definition(name) else {
                    return Err(fmt::Error);
                };
                let target = &module.functions[index as usize];
                if target.convention != CallingConvention::C {
                    write!(f, " {}", target.convention.keyword())?;
                }
                write!(f, " {result} ")?;
                if target.variadic {
                    let params = target
                        .params
                        .iter()
                        .map(|param| module.types.display_whole(param.ty).to_string());
                    write!(f, "({}) ", list(params.chain(["...".into()])))?;
                }
                module.display_name(name).fmt(f)?;
            }
            Callee::Indirect => {
                let pointer = arguments.split_off_last().ok_or(fmt::Error)?;
                let space =
                    module.types.address_space(self.function.type_of(&module.constants, *pointer));
                if let Some(space @ 1..) = space {
                    write!(f, " addrspace({space})")?;
                }
                write!(f, " {result} {}", self.value(*pointer))?;
            }
            Callee::Asm(index) => {
                let InlineAsm { text, constraints, side_effects } =
                    module.inline_asm[index as usize];
                let effects = if side_effects { " sideeffect" } else { "" };
                let (text, constraints) =
                    (module.display_string(text), module.display_string(constraints));
                write!(f, " {result} asm{effects} {text}, {constraints}")?;
            }
        }
        let arguments = arguments.iter().enumerate().map(|(index, &value)| {
            let attributes =
                module.display_attributes(module.argument_attributes(attributes, index));
            format!("{}{attributes} {}", self.type_of(value), self.value(value))
        });
        write!(f, "({})", list(arguments))
    }

    fn write_attachments(&self, f: &mut Formatter, inst: &Inst) -> fmt::Result {
        for (kind, _) in ATTACHMENT_FLAGS.iter().filter(|&&(_, flag)| inst.flags.contains(flag)) {
            write!(f, ", !{kind} !{{{}}}", if *kind == "nontemporal" { "i32 1" } else { "" })?;
        }
        for (kind, md) in [
            ("fpmath", inst.fpmath),
            ("mmra", inst.mmra),
            ("noalias.addrspace", inst.noalias_addrspace),
        ]
        .into_iter()
        .filter(|&(_, md)| md != Md::NONE)
        {
            write!(f, ", !{kind} ")?;
            self.module.write_metadata(f, md)?;
        }
        Ok(())
    }
}
