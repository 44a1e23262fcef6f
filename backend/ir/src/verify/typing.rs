//! Checks that an operation suits its operands, its result type and its flags.

use crate::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub fn instruction(module: &Module, function: &Function, id: InstId) -> Result<()> {
    Operation { module, function, inst: &function[id], operands: function.operands(id) }.check()
}

pub fn expression(module: &Module, expr: &ConstExpr, ty: Type, offset: u32) -> Result<()> {
    let operands: SmallVec<[Value; 4]> =
        expr.operands.iter().map(|&operand| operand.into()).collect();
    let inst = Inst { flags: expr.flags, ..Inst::new(expr.op, ty, offset) };
    Operation {
        module,
        function: &Function::new(Symbol::EMPTY, offset),
        inst: &inst,
        operands: &operands,
    }
    .check()
}

struct Operation<'a> {
    module: &'a Module,
    function: &'a Function,
    inst: &'a Inst,
    operands: &'a [Value],
}

impl Operation<'_> {
    fn check(&self) -> Result<()> {
        if !self.types_suit() {
            return Err(self.type_error());
        }
        let stray = self.inst.flags - self.allowed_flags();
        if !stray.is_empty()
            && let Some((keyword, _)) =
                KEYWORD_FLAGS.iter().find(|&&(_, flag)| stray.intersects(flag))
        {
            return self
                .fail(format!("`{keyword}` does not apply to `{}`", self.inst.op.keyword()));
        }
        match self.inst.op {
            Op::GetElementPtr(source) => self.indices(source),
            Op::ShuffleVector => self.shuffle_mask(),
            Op::Call { callee: Callee::Direct(name), .. } => self.direct_call(name),
            Op::Switch => self.cases(),
            Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Fence { .. } => {
                self.ordering()
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn fail(&self, message: impl Into<Box<str>>) -> Result<()> {
        Err(Error::new(self.inst.offset, message))
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(&self.module.constants, value)
    }

    /// `void` for an operand that is missing.
    #[inline]
    fn operand(&self, position: usize) -> Type {
        self.operands.get(position).map_or(Type::VOID, |&value| self.type_of(value))
    }

    fn types_suit(&self) -> bool {
        let types = &self.module.types;
        let ints = |ty| types.is_int(types.scalar(ty));
        let floats = |ty| types.is_float(types.scalar(ty));
        let pointers = |ty| types.address_space(ty).is_some();
        let is_vector = |ty| types.lanes(ty).is_some();
        let is_mask_for =
            |mask, ty| types.scalar(mask) == Type::I1 && types.lanes(mask) == types.lanes(ty);
        let (ty, a, b, c) = (self.inst.ty, self.operand(0), self.operand(1), self.operand(2));
        match self.inst.op {
            Op::Binary(op) => {
                a == ty
                    && b == ty
                    && c == Type::VOID
                    && if op.is_float() { floats(ty) } else { ints(ty) }
            }
            Op::FNeg => a == ty && floats(ty),
            Op::Freeze => a == ty && types.is_sized(ty),
            Op::Cast(op) => cast_suits(types, op, a, ty),
            Op::ICmp(_) => a == b && (ints(a) || pointers(a)) && is_mask_for(ty, a),
            Op::FCmp(_) => a == b && floats(a) && is_mask_for(ty, a),
            Op::Select => {
                b == ty && c == ty && types.is_sized(ty) && (a == Type::I1 || is_mask_for(a, ty))
            }
            Op::ExtractElement => is_vector(a) && types.scalar(a) == ty && types.is_int(b),
            Op::InsertElement => is_vector(a) && a == ty && types.scalar(a) == b && types.is_int(c),
            Op::ShuffleVector => {
                let result_suits =
                    types.lanes(ty) == types.lanes(c) && types.scalar(ty) == types.scalar(a);
                is_vector(a)
                    && a == b
                    && is_vector(c)
                    && types.scalar(c) == Type::I32
                    && result_suits
            }
            Op::ExtractValue => self.member(a, &self.operands[1..]) == Some(ty),
            Op::InsertValue => a == ty && self.member(a, &self.operands[2..]) == Some(b),
            Op::GetElementPtr(_) => {
                let lanes = || {
                    self.operands.iter().filter_map(|&operand| types.lanes(self.type_of(operand)))
                };
                pointers(a)
                    && types.scalar(a) == types.scalar(ty)
                    && self.operands[1..].iter().all(|&index| ints(self.type_of(index)))
                    && lanes().next() == types.lanes(ty)
                    && lanes().all(|lanes| Some(lanes) == types.lanes(ty))
            }
            Op::Alloca { .. } | Op::DynamicAlloca { .. } => types.is_int(a) && types.is_pointer(ty),
            Op::Load(access) => types.is_pointer(a) && accessible(types, ty, access),
            Op::Store(access) => types.is_pointer(a) && accessible(types, b, access),
            Op::AtomicRmw(op, access) => {
                let value_suits =
                    if op.is_float() { floats(b) } else { op == RmwOp::Xchg || types.is_int(b) };
                types.is_pointer(a) && b == ty && value_suits && accessible(types, b, access)
            }
            Op::CmpXchg(_, access) => {
                types.is_pointer(a)
                    && b == c
                    && (types.is_int(b) || types.is_pointer(b))
                    && accessible(types, b, access)
            }
            Op::Call { callee: Callee::Intrinsic(_), .. } => true,
            Op::Call { .. } => {
                ty != Type::TOKEN
                    && self.operands.iter().all(|&value| types.is_sized(self.type_of(value)))
            }
            Op::Phi => {
                types.is_sized(ty)
                    && self.operands.iter().step_by(2).all(|&value| self.type_of(value) == ty)
            }
            Op::Branch => a == Type::I1,
            Op::Switch => {
                types.is_int(a)
                    && self.operands.iter().step_by(2).all(|&value| self.type_of(value) == a)
            }
            Op::Return => a == self.function.return_type,
            Op::Param | Op::Fence { .. } | Op::Jump | Op::Unreachable => true,
        }
    }

    #[cold]
    fn type_error(&self) -> Error {
        const MOST_LISTED: usize = 6;
        let show = |ty| format!("`{}`", self.module.types.display(ty));
        let (keyword, first) = (self.inst.op.keyword(), show(self.operand(0)));
        let message = match self.inst.op {
            Op::Cast(_) => format!("`{keyword}` cannot convert {first} to {}", show(self.inst.ty)),
            Op::Return => format!(
                "this returns {first} from a function of {}",
                show(self.function.return_type)
            ),
            Op::Load(_) if self.module.types.is_pointer(self.operand(0)) => {
                format!("{} cannot be loaded atomically", show(self.inst.ty))
            }
            _ => {
                let values = self.operands.iter().filter(|operand| operand.as_block().is_none());
                let types: Vec<_> =
                    values.take(MOST_LISTED).map(|&value| show(self.type_of(value))).collect();
                format!("`{keyword}` cannot take operands of type {}", types.join(", "))
            }
        };
        Error::new(self.inst.offset, message)
    }

    fn allowed_flags(&self) -> Flags {
        use BinaryOp::*;
        match self.inst.op {
            Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => Flags::NUW | Flags::NSW,
            Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
            Op::Binary(Or) => Flags::DISJOINT,
            Op::Binary(op) if op.is_float() => Flags::FAST,
            Op::Cast(CastOp::ZExt) => Flags::NNEG,
            Op::Cast(CastOp::UiToFp) => Flags::NNEG | Flags::FAST,
            Op::Cast(CastOp::FpTrunc | CastOp::FpExt | CastOp::SiToFp) => Flags::FAST,
            Op::FNeg | Op::FCmp(_) | Op::Select | Op::Phi | Op::Call { .. } => Flags::FAST,
            Op::ICmp(_) => Flags::SAMESIGN,
            Op::GetElementPtr(_) => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
            Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) => Flags::VOLATILE,
            Op::CmpXchg(..) => Flags::VOLATILE | Flags::WEAK,
            _ => Flags::empty(),
        }
    }

    fn member(&self, aggregate: Type, indices: &[Value]) -> Option<Type> {
        let step =
            |ty, &index| Some(self.module.types.member(ty, self.module.field_index(index)?)?.0);
        indices.iter().try_fold(aggregate, step)
    }

    fn indices(&self, mut ty: Type) -> Result<()> {
        let types = &self.module.types;
        for &index in self.operands.iter().skip(2) {
            ty = match types[ty] {
                TypeKind::Array { element, .. } => element,
                TypeKind::Vector { element, .. }
                    if types.bits(element) == types.size(element) * 8 =>
                {
                    element
                }
                TypeKind::Struct { .. } => match self.member(ty, &[index]) {
                    Some(field) => field,
                    None => {
                        return self.fail(format!(
                            "expected the number of a field of `{}`",
                            types.display(ty)
                        ));
                    }
                },
                _ => {
                    return self.fail(format!(
                        "`getelementptr` cannot index into `{}`",
                        types.display(ty)
                    ));
                }
            };
        }
        Ok(())
    }

    fn shuffle_mask(&self) -> Result<()> {
        let constants = &self.module.constants;
        let limit = 2 * u128::from(self.module.types.member_count(self.operand(0)));
        let lane_suits = |&lane: &Const| {
            constants
                .as_int(lane)
                .map_or(self.module.is_undefined(lane.into()), |lane| lane < limit)
        };
        match self.operands[2].as_const().map(|mask| &constants[mask].kind) {
            Some(kind)
                if !matches!(kind, ConstKind::Expr(_)) && kind.parts().iter().all(lane_suits) =>
            {
                Ok(())
            }
            _ => {
                self.fail(format!("the lanes of this shuffle mask must be constants below {limit}"))
            }
        }
    }

    fn direct_call(&self, name: Symbol) -> Result<()> {
        let shown = self.module.display_name(name);
        let callee = match self.module.definition(name) {
            Some(Definition::Function(index)) => &self.module.functions[index as usize],
            Some(Definition::Global(_)) => {
                return self.fail(format!("`{shown}` is not a function"));
            }
            None => return self.fail(format!("`{shown}` is not defined")),
        };
        let (expected, found) = (callee.params.len(), self.operands.len());
        if found < expected || (found > expected && !callee.variadic) {
            return self.fail(format!(
                "`{shown}` has {expected} parameters, but this call passes {found}"
            ));
        }
        let show = |ty| self.module.types.display(ty);
        if let Some(position) =
            (0..expected).find(|&position| callee.params[position].ty != self.operand(position))
        {
            let (expected, found) =
                (show(callee.params[position].ty), show(self.operand(position)));
            return self.fail(format!(
                "argument {} of `{shown}` must be `{expected}`, not `{found}`",
                position + 1
            ));
        }
        if callee.return_type != self.inst.ty {
            return self.fail(format!(
                "`{shown}` returns `{}`, not `{}`",
                show(callee.return_type),
                show(self.inst.ty)
            ));
        }
        Ok(())
    }

    fn cases(&self) -> Result<()> {
        let mut seen = FxHashSet::default();
        let mut cases = self.operands.iter().step_by(2).skip(1);
        match cases.all(|&case| self.module.int_of(case).is_some() && seen.insert(case)) {
            true => Ok(()),
            false => self.fail("the cases of a `switch` must be distinct integer constants"),
        }
    }

    fn ordering(&self) -> Result<()> {
        use Ordering::*;
        let refused = match self.inst.op {
            Op::Load(Access { ordering: refused @ (Release | AcqRel), .. })
            | Op::Store(Access { ordering: refused @ (Acquire | AcqRel), .. })
            | Op::AtomicRmw(_, Access { ordering: refused @ Unordered, .. })
            | Op::CmpXchg(_, Access { ordering: refused @ Unordered, .. })
            | Op::CmpXchg(refused @ (Unordered | Release | AcqRel), _)
            | Op::Fence { ordering: refused @ (Unordered | Monotonic), .. } => refused,
            _ => return Ok(()),
        };
        self.fail(format!(
            "the ordering `{}` does not apply to this `{}`",
            refused.keyword(),
            self.inst.op.keyword()
        ))
    }
}

fn accessible(types: &Types, ty: Type, access: Access) -> bool {
    let fits_atomic =
        || !types.is_aggregate(ty) && types.bits(ty) >= 8 && types.bits(ty).is_power_of_two();
    types.is_sized(ty) && (access.ordering == Ordering::NotAtomic || fits_atomic())
}

fn cast_suits(types: &Types, op: CastOp, from: Type, to: Type) -> bool {
    let (a, b) = (types.scalar(from), types.scalar(to));
    let (int, float, pointer) =
        (|ty| types.is_int(ty), |ty| types.is_float(ty), |ty| types.is_pointer(ty));
    let lanes_suit = match op {
        CastOp::Bitcast if pointer(a) || pointer(b) => {
            return a == b && types.bits(from) == types.bits(to);
        }
        CastOp::Bitcast => {
            return (int(a) || float(a))
                && (int(b) || float(b))
                && types.bits(from) == types.bits(to);
        }
        CastOp::Trunc => int(a) && int(b) && types.bits(a) > types.bits(b),
        CastOp::ZExt | CastOp::SExt => int(a) && int(b) && types.bits(a) < types.bits(b),
        CastOp::FpTrunc => float(a) && float(b) && types.bits(a) > types.bits(b),
        CastOp::FpExt => float(a) && float(b) && types.bits(a) < types.bits(b),
        CastOp::FpToUi | CastOp::FpToSi => float(a) && int(b),
        CastOp::UiToFp | CastOp::SiToFp => int(a) && float(b),
        CastOp::PtrToInt => pointer(a) && int(b),
        CastOp::IntToPtr => int(a) && pointer(b),
        CastOp::AddrSpaceCast => pointer(a) && pointer(b) && a != b,
    };
    lanes_suit && types.lanes(from) == types.lanes(to)
}
