//! Instructions: what each does, its operands and its flags.

use super::{Block, Const, Md, Symbol, Type};
use std::fmt;

index! {
    /// An instruction or a parameter, and its result: `function[id]` is its [`Inst`].
    InstId
}

/// An operand, packed into 32 bits: see [`Value::kind`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(InstId),
    Const(Const),
    /// Only in branches and phis.
    Block(Block),
}

impl Value {
    const CONST: u32 = 1 << 31;
    const BLOCK: u32 = 3 << 30;

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 {
            ..Value::CONST => ValueKind::Inst(InstId(self.0)),
            Value::CONST..Value::BLOCK => ValueKind::Const(Const(self.0 - Value::CONST)),
            Value::BLOCK.. => ValueKind::Block(Block(self.0 - Value::BLOCK)),
        }
    }

    #[inline]
    pub fn as_inst(self) -> Option<InstId> {
        if let ValueKind::Inst(id) = self.kind() { Some(id) } else { None }
    }

    #[inline]
    pub fn as_const(self) -> Option<Const> {
        if let ValueKind::Const(constant) = self.kind() { Some(constant) } else { None }
    }

    #[inline]
    pub fn as_block(self) -> Option<Block> {
        if let ValueKind::Block(block) = self.kind() { Some(block) } else { None }
    }

    /// For an operand that its position shows to be a block.
    #[inline]
    pub fn block(self) -> Block {
        self.as_block().expect("the operand is a block")
    }
}

impl From<InstId> for Value {
    #[inline]
    fn from(id: InstId) -> Value {
        Value(id.0)
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Value {
        Value(Value::CONST + constant.0)
    }
}

impl From<Block> for Value {
    #[inline]
    fn from(block: Block) -> Value {
        Value(Value::BLOCK + block.0)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.kind().fmt(f)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// The type of the result, or `void`.
    pub ty: Type,
    pub flags: Flags,
    /// In bytes from the start of the text. An instruction that a pass made has that of its origin.
    pub offset: u32,
    /// See [`Module::fpmath`](super::Module::fpmath).
    pub fpmath: Md,
    /// See [`Module::mmra`](super::Module::mmra).
    pub mmra: Md,
    /// See [`Module::excludes_address_space`](super::Module::excludes_address_space).
    pub noalias_addrspace: Md,
    pub(crate) first_operand: u32,
    pub(crate) operand_count: u32,
}

impl Inst {
    pub fn new(op: Op, ty: Type, offset: u32) -> Inst {
        let (fpmath, mmra) = (Md::NONE, Md::NONE);
        Inst {
            op,
            ty,
            flags: Flags::empty(),
            offset,
            fpmath,
            mmra,
            noalias_addrspace: Md::NONE,
            first_operand: 0,
            operand_count: 0,
        }
    }

    #[inline]
    pub(crate) fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + self.operand_count as usize
    }
}

/// Each member lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// None. Parameter `i` is `InstId(i)`, and is in no block.
    Param,
    /// `left, right`
    Binary(BinaryOp),
    /// `value`
    FNeg,
    /// `value`
    Freeze,
    /// `value`
    Cast(CastOp),
    /// `left, right`
    ICmp(IntPredicate),
    /// `left, right`
    FCmp(FloatPredicate),
    /// `condition, if_true, if_false`
    Select,
    /// `vector, index`
    ExtractElement,
    /// `vector, element, index`
    InsertElement,
    /// `left, right, constant mask`: see [`Constants::int_lane`](super::Constants::int_lane).
    ShuffleVector,
    /// `aggregate, i32 constants...`
    ExtractValue,
    /// `aggregate, member, i32 constants...`
    InsertValue,
    /// `pointer, indices...`, over the given type: see [`Module::gep_steps`](super::Module::gep_steps).
    GetElementPtr(Type),
    /// `count`. After `prepare` the count is 1.
    Alloca { ty: Type, align: Align },
    /// `i32 bytes`. New private memory each time it runs. Only `prepare` makes it.
    DynamicAlloca { align: Align },
    /// `pointer`
    Load(Access),
    /// `pointer, value`
    Store(Access),
    /// `pointer, value`
    AtomicRmw(RmwOp, Access),
    /// `pointer, expected, new`. Holds the ordering on failure. The result is `{ old, i1 }`.
    CmpXchg(Ordering, Access),
    /// None.
    Fence { ordering: Ordering, scope: Symbol },
    /// `arguments...`, then the pointer if the callee is indirect.
    /// See [`Module::argument_attributes`](super::Module::argument_attributes).
    Call { callee: Callee, attributes: CallAttributes },
    /// `(value, block)...`: see [`Function::incoming`](super::Function::incoming).
    Phi,
    /// `block`
    Jump,
    /// `condition, block if true, block if false`
    Branch,
    /// `value, default block, (constant, block)...`. Gone after `prepare`.
    Switch,
    /// None, or `value`.
    Return,
    /// None. Gone after `prepare`.
    Unreachable,
}

impl Op {
    #[inline]
    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Jump | Op::Branch | Op::Switch | Op::Return | Op::Unreachable)
    }

    /// Present on the operations whose first operand is an address to access.
    #[inline]
    pub fn access(self) -> Option<Access> {
        match self {
            Op::Load(access)
            | Op::Store(access)
            | Op::AtomicRmw(_, access)
            | Op::CmpXchg(_, access) => Some(access),
            _ => None,
        }
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Op::Param => "parameter",
            Op::Binary(op) => op.keyword(),
            Op::FNeg => "fneg",
            Op::Freeze => "freeze",
            Op::Cast(op) => op.keyword(),
            Op::ICmp(_) => "icmp",
            Op::FCmp(_) => "fcmp",
            Op::Select => "select",
            Op::ExtractElement => "extractelement",
            Op::InsertElement => "insertelement",
            Op::ShuffleVector => "shufflevector",
            Op::ExtractValue => "extractvalue",
            Op::InsertValue => "insertvalue",
            Op::GetElementPtr(_) => "getelementptr",
            Op::Alloca { .. } | Op::DynamicAlloca { .. } => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::AtomicRmw(..) => "atomicrmw",
            Op::CmpXchg(..) => "cmpxchg",
            Op::Fence { .. } => "fence",
            Op::Call { .. } => "call",
            Op::Phi => "phi",
            Op::Jump | Op::Branch => "br",
            Op::Switch => "switch",
            Op::Return => "ret",
            Op::Unreachable => "unreachable",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A name that starts with `llvm.`, as written. Nothing has checked its signature.
    Intrinsic(Symbol),
    /// A function of the module, called with its own signature.
    Direct(Symbol),
    Indirect,
    /// An index into [`Module::inline_asm`](super::Module::inline_asm).
    Asm(u32),
}

index! {
    /// The attributes of a call's arguments; index 0 stands for none.
    CallAttributes
}

impl CallAttributes {
    pub const NONE: CallAttributes = CallAttributes(0);
}

/// A power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align {
    pub log2: u8,
}

impl Align {
    pub const BYTE: Align = Align { log2: 0 };

    /// The largest alignment that divides `bytes`, which must not be zero.
    pub fn of(bytes: u64) -> Align {
        Align { log2: bytes.trailing_zeros() as u8 }
    }

    pub fn bytes(self) -> u64 {
        1 << self.log2
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// As written, or the default for the type.
    pub align: Align,
    pub ordering: Ordering,
    /// The `syncscope` string; empty for the system scope.
    pub scope: Symbol,
}

impl Access {
    pub fn plain(align: Align) -> Access {
        Access { align, ordering: Ordering::NotAtomic, scope: Symbol::EMPTY }
    }
}

bitflags::bitflags! {
    /// Keywords on an instruction, and metadata whose presence is all that matters.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1 << 0;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        /// Always comes with `NUSW`.
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;

        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        const FAST = 0x7f << 8;

        const VOLATILE = 1 << 16;
        const WEAK = 1 << 17;
        const NONTEMPORAL = 1 << 18;
        const INVARIANT_LOAD = 1 << 19;
        const NOCLOBBER = 1 << 20;
        const NO_FINE_GRAINED_MEMORY = 1 << 21;
        const NO_REMOTE_MEMORY = 1 << 22;
        const IGNORE_DENORMAL_MODE = 1 << 23;
        const LAST_USE = 1 << 24;
    }
}

/// The keywords that become [`Flags`], in the order in which they are written.
pub(crate) const KEYWORD_FLAGS: [(&str, Flags); 18] = [
    ("inbounds", Flags::INBOUNDS.union(Flags::NUSW)),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
    ("weak", Flags::WEAK),
    ("volatile", Flags::VOLATILE),
];

impl Flags {
    #[inline]
    pub(crate) fn from_keyword(word: &[u8]) -> Option<Flags> {
        KEYWORD_FLAGS
            .iter()
            .find(|(keyword, _)| keyword.as_bytes() == word)
            .map(|&(_, flags)| flags)
    }
}

/// The metadata attachments that become [`Flags`].
pub(crate) const ATTACHMENT_FLAGS: [(&str, Flags); 7] = [
    ("nontemporal", Flags::NONTEMPORAL),
    ("invariant.load", Flags::INVARIANT_LOAD),
    ("amdgpu.noclobber", Flags::NOCLOBBER),
    ("amdgpu.no.fine.grained.memory", Flags::NO_FINE_GRAINED_MEMORY),
    ("amdgpu.no.remote.memory", Flags::NO_REMOTE_MEMORY),
    ("amdgpu.ignore.denormal.mode", Flags::IGNORE_DENORMAL_MODE),
    ("amdgpu.last.use", Flags::LAST_USE),
];

keywords! {
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(
            self,
            BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv | BinaryOp::FRem
        )
    }
}

keywords! {
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bitcast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

keywords! {
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

keywords! {
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

keywords! {
    Ordering {
        NotAtomic = "notatomic", Unordered = "unordered", Monotonic = "monotonic",
        Acquire = "acquire", Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

keywords! {
    RmwOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin",
        UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond", USubSat = "usub_sat",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin", FMaximum = "fmaximum", FMinimum = "fminimum",
    }
}

impl RmwOp {
    pub fn is_float(self) -> bool {
        use RmwOp::*;
        matches!(self, FAdd | FSub | FMax | FMin | FMaximum | FMinimum)
    }
}
