//! Ways to write an operation that give the same result by way of a call, a waterfall loop or
//! inline assembly.

use super::{Writer, instruction, list, name};
use crate::random::Feature;
use crate::random::program::{Expr, Op, Type};

/// More than the registers that carry arguments.
const PADDING: usize = 34;

impl Writer<'_> {
    fn wants(&mut self, feature: Feature, percent: u32) -> bool {
        self.disguises.contains(&feature) && self.rng.u32(..100) < percent
    }

    /// Whether the kernel's whole body goes in a function.
    pub(super) fn outlines_body(&mut self) -> bool {
        self.wants(Feature::Calls, 50)
    }

    pub(super) fn apply(&mut self, op: Op, expr: &Expr) -> String {
        if self.wants(Feature::Waterfalls, 4) && !branches(expr) {
            return self.in_waterfall(op, expr);
        }
        let values: Vec<_> = expr.operands.iter().map(|operand| self.value(operand)).collect();
        if self.wants(Feature::Calls, 3) {
            return self.by_call(op, expr, &values);
        }
        let result = self.compute(instruction(op, expr, &values));
        if expr.ty.bits() >= 32 && self.wants(Feature::Assembly, 5) {
            return self.through_assembly(expr.ty, &result);
        }
        result
    }

    /// The first operand is the key. The others are computed inside the region, and may nest more.
    fn in_waterfall(&mut self, op: Op, expr: &Expr) -> String {
        let call = |member: &str, result: &str, token: &str, ty: Type, value: &str| {
            format!(
                "call {result} @llvm.amdgcn.waterfall.{member}(i32 {token}, {} {value})",
                name(ty)
            )
        };
        let (first, key) = (expr.operands[0].ty, self.value(&expr.operands[0]));
        let mut token = self.compute(call("begin", "i32", "0", first, &key));
        if self.rng.bool() {
            let parity = self.compute("and i32 %local, 1".into());
            token = self.compute(call("begin", "i32", &token, Type::I32, &parity));
        }
        let mut values =
            vec![self.compute(call("readfirstlane", &name(first), &token, first, &key))];
        values.extend(expr.operands[1..].iter().map(|operand| self.value(operand)));
        if self.rng.bool() {
            values[0] = self.compute(call("last.use", &name(first), &token, first, &values[0]));
            return self.compute(instruction(op, expr, &values));
        }
        let result = self.compute(instruction(op, expr, &values));
        self.compute(call("end", &name(expr.ty), &token, expr.ty, &result))
    }

    fn by_call(&mut self, op: Op, expr: &Expr, values: &[String]) -> String {
        let (ty, padding) = (name(expr.ty), [0, 0, 0, PADDING - 4, PADDING][self.rng.usize(..5)]);
        let parameters: Vec<_> = (0..values.len()).map(|index| format!("%p{index}")).collect();
        let signature = |first: &str, values: &[String]| {
            let typed = expr
                .operands
                .iter()
                .zip(values)
                .map(|(it, value)| format!("{} {value}", name(it.ty)));
            list([format!("[{padding} x i32] {first}")].into_iter().chain(typed))
        };
        let twins = ["@f", "@g"].map(|stem| self.fresh(stem));
        let is_indirect = self.rng.u32(..3) == 0;
        for function in &twins[..1 + usize::from(is_indirect)] {
            let (signature, body) =
                (signature("%unused", &parameters), instruction(op, expr, &parameters));
            self.functions += &format!(
                "define internal {ty} {function}({signature}) noinline #0 {{\n  %r = {body}\n  ret {ty} %r\n}}\n"
            );
        }
        let [mut callee, other] = twins;
        if is_indirect {
            let is_odd = self.compute("trunc i32 %local to i1".into());
            callee = self.compute(format!("select i1 {is_odd}, ptr {callee}, ptr {other}"));
        }
        self.compute(format!("call {ty} {callee}({})", signature("zeroinitializer", values)))
    }

    fn through_assembly(&mut self, ty: Type, value: &str) -> String {
        let (text, constraints) = match (self.rng.u32(..4), ty.bits()) {
            (0, _) => ("", "=v,0"),
            (1, 32) => ("v_mov_b32 $0, 0\\0Av_or_b32 $0, $0, $1", "=&v,v"),
            (2, 32) => (
                "v_not_b32 v5, $1\\0As_mov_b32 s20, $2\\0Av_xor_b32 $0, s20, v5",
                "=v,v,i,~{v5},~{s20}",
            ),
            (_, 32) => ("v_mov_b32 $0, v9", "={v7},{v9}"),
            _ => ("", "={v[6:7]},0,~{vcc}"),
        };
        let (ty, more) = (name(ty), if constraints.contains(",i") { ", i32 -1" } else { "" });
        self.compute(format!("call {ty} asm \"{text}\", \"{constraints}\"({ty} {value}{more})"))
    }
}

/// Whether computing it takes more than one block.
fn branches(expr: &Expr) -> bool {
    use crate::random::program::Node::Apply;
    matches!(expr.node, Apply(Op::Choose | Op::AndThen | Op::OrElse))
        || expr.operands.iter().any(branches)
}
