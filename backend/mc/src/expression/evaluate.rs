//! Finds the value of an expression: a number, or an address that a relocation can express.

use gfxc_targets::{DescriptorValue, RegisterUse, Switch, Target};

use super::{
    Expr, Fault, Function, MAX_DEPTH, Meaning, Node, Operator, Specifier, SymbolId, Symbols,
};

/// `plus - minus + constant`. The symbols are labels in different sections, or undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sum {
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
    pub specifier: Option<Specifier>,
    /// Whether a distance between labels went into it.
    pub measured: bool,
}

impl Sum {
    fn number(constant: i64, measured: bool) -> Sum {
        Sum { constant, measured, ..Sum::default() }
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, constant: self.constant.wrapping_neg(), ..self }
    }

    pub fn as_number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(match self.specifier {
            Some(Specifier::Abs32Lo) => self.constant & 0xffff_ffff,
            Some(Specifier::Abs32Hi) => (self.constant as u64 >> 32) as i64,
            _ => self.constant,
        })
    }
}

impl Symbols {
    pub fn evaluate(&self, expr: Expr) -> Result<Sum, Fault> {
        self.sum(expr, 0)
    }

    /// The value of an expression that must be a number by now.
    #[inline]
    pub fn number(&self, expr: Expr) -> Result<i64, Fault> {
        match expr {
            Expr::Known(value) => Ok(value),
            Expr::Tree(_) => self.require_number(&self.evaluate(expr)?, Fault::NotConstant),
        }
    }

    fn require_number(&self, sum: &Sum, otherwise: Fault) -> Result<i64, Fault> {
        sum.as_number().ok_or_else(|| self.blame([sum.plus, sum.minus], otherwise))
    }

    /// An undefined symbol is the likelier cause of a fault than the arithmetic.
    pub fn blame<const N: usize>(&self, symbols: [Option<SymbolId>; N], otherwise: Fault) -> Fault {
        let mut symbols = symbols.into_iter().flatten();
        symbols
            .find(|&id| self.meaning(id) == Meaning::Undefined)
            .map_or(otherwise, Fault::Undefined)
    }

    fn sum(&self, expr: Expr, depth: usize) -> Result<Sum, Fault> {
        let index = match expr {
            Expr::Known(value) => return Ok(Sum::number(value, false)),
            Expr::Tree(_) if depth > MAX_DEPTH => return Err(Fault::TooDeep),
            Expr::Tree(index) => index,
        };
        if let Some(&sum) = self.values.borrow().get(&index) {
            return Ok(sum);
        }
        let inner = |expr| self.sum(expr, depth + 1);
        let sum = match self.nodes.borrow()[index as usize] {
            Node::Symbol(id) => match self.meaning(id) {
                Meaning::Variable { first, .. } => inner(first)?,
                _ => return Ok(Sum { plus: Some(id), ..Sum::default() }),
            },
            Node::Specified(expr, specifier) => Sum { specifier: Some(specifier), ..inner(expr)? },
            Node::Binary(operator, left, right) => {
                self.combine(operator, inner(left)?, inner(right)?)?
            }
            Node::Call(function, ref arguments) => {
                let sums = arguments.iter().map(|&expr| inner(expr));
                self.call(function, &sums.collect::<Result<Vec<_>, _>>()?)?
            }
        };
        if depth > 0 {
            self.values.borrow_mut().insert(index, sum);
        }
        Ok(sum)
    }

    fn combine(&self, operator: Operator, left: Sum, right: Sum) -> Result<Sum, Fault> {
        let measured = left.measured || right.measured;
        if let (Some(left), Some(right)) = (left.as_number(), right.as_number()) {
            return Ok(Sum::number(operator.apply(left, right)?, measured));
        }
        let unfit =
            || self.blame([left.plus, left.minus, right.plus, right.minus], Fault::NotRelocatable);
        let settled = |sum: Sum| sum.as_number().map_or(sum, |value| Sum::number(value, measured));
        let (left, right) = (settled(left), settled(right));
        match operator {
            Operator::Add => self.add_sums(left, right).ok_or_else(unfit),
            Operator::Subtract if right.specifier.is_none() => {
                self.add_sums(left, right.negated()).ok_or_else(unfit)
            }
            Operator::Equal | Operator::NotEqual => {
                let distance = self.add_sums(left, right.negated()).and_then(|sum| sum.as_number());
                Ok(Sum::number(operator.apply(distance.ok_or_else(unfit)?, 0)?, true))
            }
            _ => Err(unfit()),
        }
    }

    fn add_sums(&self, left: Sum, right: Sum) -> Option<Sum> {
        let (mut pluses, mut minuses) = ([left.plus, right.plus], [left.minus, right.minus]);
        let mut constant = left.constant.wrapping_add(right.constant);
        let mut measured = left.measured || right.measured;
        for plus in &mut pluses {
            for minus in &mut minuses {
                if let Some(distance) = plus.zip(*minus).and_then(|(a, b)| self.distance(a, b)) {
                    (*plus, *minus, measured) = (None, None, true);
                    constant = constant.wrapping_add(distance);
                }
            }
        }
        fn single<T: Copy>([a, b]: [Option<T>; 2]) -> Option<Option<T>> {
            (a.is_none() || b.is_none()).then(|| a.or(b))
        }
        let specifier = single([left.specifier, right.specifier])?;
        Some(Sum { plus: single(pluses)?, minus: single(minuses)?, constant, specifier, measured })
    }

    fn distance(&self, to: SymbolId, from: SymbolId) -> Option<i64> {
        match (self.meaning(to), self.meaning(from)) {
            (Meaning::Label(to), Meaning::Label(from)) if to.section == from.section => {
                Some(to.offset.wrapping_sub(from.offset) as i64)
            }
            _ => (to == from).then_some(0),
        }
    }

    fn call(&self, function: Function, arguments: &[Sum]) -> Result<Sum, Fault> {
        let values = arguments.iter().map(|sum| self.require_number(sum, Fault::NotConstant));
        let value = function.apply(&self.target, &values.collect::<Result<Vec<_>, _>>()?)?;
        Ok(Sum::number(value, arguments.iter().any(|sum| sum.measured)))
    }
}

impl Operator {
    /// As in the GNU assembler, a comparison that holds is -1, and `&&` and `||` give 1.
    pub(super) fn apply(self, left: i64, right: i64) -> Result<i64, Fault> {
        let truth = |holds: bool| -i64::from(holds);
        Ok(match self {
            Operator::Divide | Operator::Remainder if right == 0 => {
                return Err(Fault::DivisionByZero);
            }
            Operator::LogicalOr => (left != 0 || right != 0).into(),
            Operator::LogicalAnd => (left != 0 && right != 0).into(),
            Operator::Equal => truth(left == right),
            Operator::NotEqual => truth(left != right),
            Operator::Less => truth(left < right),
            Operator::LessOrEqual => truth(left <= right),
            Operator::Greater => truth(left > right),
            Operator::GreaterOrEqual => truth(left >= right),
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Or => left | right,
            Operator::OrNot => left | !right,
            Operator::Xor => left ^ right,
            Operator::And => left & right,
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left.wrapping_div(right),
            Operator::Remainder => left.wrapping_rem(right),
            Operator::ShiftLeft => left.wrapping_shl(right as u32),
            Operator::ShiftRight => (left as u64).wrapping_shr(right as u32) as i64,
        })
    }
}

impl Function {
    fn apply(self, target: &Target, arguments: &[i64]) -> Result<i64, Fault> {
        // Far above any count of registers, and safe to add.
        let count = |value: i64| value.clamp(0, 1 << 24) as u32;
        let all = arguments.iter().copied();
        Ok(match (self, arguments) {
            (Function::Max, _) => all.max().unwrap_or(0),
            (Function::Min, _) => all.min().unwrap_or(0),
            (Function::Or, _) => all.fold(0, |all, value| all | value),
            (Function::AlignTo, &[value, multiple]) => {
                let aligned = (value as u64).checked_next_multiple_of(multiple as u64);
                aligned.ok_or(Fault::DivisionByZero)? as i64
            }
            (Function::ExtraSgprs, &[vcc, flat_scratch, xnack]) => {
                let (vcc, flat_scratch) = (vcc != 0, flat_scratch != 0);
                let target = target.with(Switch::Xnack, xnack != 0).unwrap_or(*target);
                target.total_sgprs(&RegisterUse { vcc, flat_scratch, ..Default::default() }).into()
            }
            (Function::TotalVgprs, &[agprs, vgprs]) => {
                let (agprs, vgprs) = (count(agprs), count(vgprs));
                target.total_vgprs(&RegisterUse { agprs, vgprs, ..Default::default() }).into()
            }
            // The arguments before these describe the processor, which is known.
            (Function::Occupancy, &[.., most, sgprs, vgprs]) => {
                let by_sgprs = target.waves_with_sgprs(count(sgprs));
                most.min(by_sgprs.min(target.waves_with_vgprs(count(vgprs))).into())
            }
            (Function::PrefetchSize, &[code_bytes]) => {
                let facts = target.facts();
                let mut fields = facts.descriptor_fields.iter();
                let field = fields.find(|field| field.value == DescriptorValue::PrefetchLines);
                let most = field.map_or(0, |field| (1 << field.width) - 1);
                count(code_bytes).div_ceil(facts.instruction_cache_line).min(most).into()
            }
            _ => return Err(Fault::Expected("another number of arguments")),
        })
    }
}
