//! Registers and the other things that can stand as an instruction's operand.

use gfxc_targets::isa::RegisterFile;

use crate::RegList;

/// Consecutive registers of one file. `vcc_hi` is index 1 of the file `Vcc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub file: RegisterFile,
    pub dwords: u8,
    pub index: u16,
}

impl Reg {
    pub const M0: Reg = Reg::new(RegisterFile::M0, 0, 1);
    pub const SCC: Reg = Reg::new(RegisterFile::Scc, 0, 1);

    #[inline]
    pub const fn new(file: RegisterFile, index: u16, dwords: u8) -> Reg {
        Reg { file, dwords, index }
    }

    #[inline]
    pub const fn sgpr(index: u16, dwords: u8) -> Reg {
        Reg::new(RegisterFile::Sgpr, index, dwords)
    }

    #[inline]
    pub const fn vgpr(index: u16, dwords: u8) -> Reg {
        Reg::new(RegisterFile::Vgpr, index, dwords)
    }

    /// `vcc`, or `vcc_lo` when `dwords` is 1.
    pub const fn vcc(dwords: u8) -> Reg {
        Reg::new(RegisterFile::Vcc, 0, dwords)
    }

    /// `exec`, or `exec_lo` when `dwords` is 1.
    pub const fn exec(dwords: u8) -> Reg {
        Reg::new(RegisterFile::Exec, 0, dwords)
    }

    /// The register that reads as zero and discards what is written to it.
    pub const fn null(dwords: u8) -> Reg {
        Reg::new(RegisterFile::Null, 0, dwords)
    }

    /// Whether each lane has its own copy.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self.file, RegisterFile::Vgpr | RegisterFile::Agpr)
    }

    /// `dwords` of these registers, starting `offset` registers in.
    pub const fn part(self, offset: u8, dwords: u8) -> Reg {
        Reg::new(self.file, self.index + offset as u16, dwords)
    }

    /// The indices that it covers in its file.
    #[inline]
    pub const fn indices(self) -> std::ops::Range<usize> {
        self.index as usize..self.index as usize + self.dwords as usize
    }

    #[inline]
    pub fn overlaps(self, other: Reg) -> bool {
        let (ours, theirs) = (self.indices(), other.indices());
        self.file == other.file && ours.start < theirs.end && theirs.start < ours.end
    }
}

/// Which bits of a symbol's address a literal holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolPart {
    Abs32Lo,
    Abs32Hi,
    Rel32Lo,
    Rel32Hi,
    GotPcRel32Lo,
    GotPcRel32Hi,
    /// The whole value. In what the assembler parses, `symbol` is the index of an expression.
    Whole32,
    Whole64,
}

impl SymbolPart {
    /// What follows the symbol's name in assembly.
    pub fn specifier(self) -> &'static str {
        match self {
            SymbolPart::Abs32Lo => "@abs32@lo",
            SymbolPart::Abs32Hi => "@abs32@hi",
            SymbolPart::Rel32Lo => "@rel32@lo",
            SymbolPart::Rel32Hi => "@rel32@hi",
            SymbolPart::GotPcRel32Lo => "@gotpcrel32@lo",
            SymbolPart::GotPcRel32Hi => "@gotpcrel32@hi",
            SymbolPart::Whole32 | SymbolPart::Whole64 => "",
        }
    }

    /// The size of the literal.
    pub fn bytes(self) -> u8 {
        if self == SymbolPart::Whole64 { 8 } else { 4 }
    }
}

/// A literal that layout or the loader fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolRef {
    /// An index into the symbols of whatever holds the code.
    pub symbol: u32,
    pub addend: i32,
    pub part: SymbolPart,
}

/// What an operand names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Value {
    #[default]
    Off,
    Reg(Reg),
    /// An image address in more than one tuple.
    List(RegList),
    /// The bits that the operation sees, whichever way they are encoded. Bits beyond the operand's
    /// type are zeros or copies of its sign. As a branch target: the signed distance in words
    /// from the next instruction.
    Constant(u64),
    /// The index of a block.
    Label(u32),
    Symbol(SymbolRef),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LiteralSize {
    Bits32,
    Bits64,
    /// 32 bits for a 16-bit integer, with its sign copied to the upper half, as LLVM writes a negative number.
    Extended,
    /// No literal: the code of an inline float, for an operand whose constants are otherwise integers.
    InlineFloat,
}

/// A value and what is done to it on the way in or out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operand {
    pub value: Value,
    /// Negated, after `abs`.
    pub neg: bool,
    pub abs: bool,
    /// The selected byte or half is sign-extended.
    pub sext: bool,
    /// A 16-bit operand is the high half of its register.
    pub high: bool,
    /// For a constant: a literal of this size, where the encoder would choose something else.
    pub literal: Option<LiteralSize>,
}

impl Operand {
    pub const OFF: Operand = Operand::new(Value::Off);

    #[inline]
    pub const fn new(value: Value) -> Operand {
        Operand { value, neg: false, abs: false, sext: false, high: false, literal: None }
    }

    #[inline]
    pub const fn constant(bits: u64) -> Operand {
        Operand::new(Value::Constant(bits))
    }

    pub const fn label(block: u32) -> Operand {
        Operand::new(Value::Label(block))
    }

    #[inline]
    pub const fn as_reg(&self) -> Option<Reg> {
        if let Value::Reg(reg) = self.value { Some(reg) } else { None }
    }

    #[inline]
    pub const fn as_constant(&self) -> Option<u64> {
        if let Value::Constant(bits) = self.value { Some(bits) } else { None }
    }

    #[inline]
    pub const fn as_label(&self) -> Option<u32> {
        if let Value::Label(block) = self.value { Some(block) } else { None }
    }

    #[inline]
    pub const fn is_off(&self) -> bool {
        matches!(self.value, Value::Off)
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::new(Value::Reg(reg))
    }
}

impl From<SymbolRef> for Operand {
    fn from(symbol: SymbolRef) -> Operand {
        Operand::new(Value::Symbol(symbol))
    }
}
