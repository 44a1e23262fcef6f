//! What is known of a wave at one instruction, as far as it decides where control goes and which
//! registers are meant: the code addresses in scalar registers, and the state of `s_set_vgpr_msb`.

use gfxc_mc::object::{Object, RelocationKind};
use gfxc_mc::{Inst, Operand, Value};
use gfxc_targets::Target;
use gfxc_targets::isa::{Op, RegisterFile, Role};
use smallvec::SmallVec;

/// Arithmetic on an address is followed for this many instructions after `s_getpc_b64`. A loop that
/// steps through addresses therefore makes only a few states.
const ARITHMETIC_WINDOW: u8 = 16;

/// The low half of a scalar register pair decides: code is smaller than 4 GiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Content {
    /// An offset in the section of the code.
    Address(u32),
    Number(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Known {
    /// Two bits for each operand position, which extend its vector register numbers.
    pub banks: u8,
    window: u8,
    /// By scalar register, in rising order.
    contents: SmallVec<[(u16, Content); 2]>,
}

/// An instruction where it stands.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub object: &'a Object,
    pub section: usize,
    pub offset: u64,
    pub end: u64,
    pub inst: &'a Inst,
}

impl Located<'_> {
    /// What the relocation in it adds to its own offset, if it has one: `Some(None)` for an address
    /// in another section.
    fn relocated(&self) -> Option<Option<i64>> {
        let found =
            self.object.sections[self.section].relocations_in(self.offset..self.end).first()?;
        let symbol = &self.object.symbols[found.symbol];
        let is_relative = matches!(
            found.kind,
            RelocationKind::Rel16
                | RelocationKind::Rel32
                | RelocationKind::Rel32Lo
                | RelocationKind::Rel64
        );
        let distance = symbol.offset.wrapping_add_signed(found.addend).wrapping_sub(found.offset);
        Some((is_relative && symbol.section() == Some(self.section)).then_some(distance as i64))
    }

    /// The offset that its `target` operand names.
    pub fn branch_target(&self) -> Option<u64> {
        let words = self.inst.operand(Role::Target)?.as_constant()? as i16;
        match self.relocated() {
            Some(distance) => self.offset.checked_add_signed(distance?),
            None => self.end.checked_add_signed(i64::from(words) * 4),
        }
    }
}

fn scalar_register(operand: Option<&Operand>) -> Option<u16> {
    operand?.as_reg().filter(|reg| reg.file == RegisterFile::Sgpr).map(|reg| reg.index)
}

impl Known {
    fn content(&self, at: &Located, role: Role) -> Option<Content> {
        let operand = at.inst.operand(role);
        if let Value::Constant(bits) = operand?.value {
            return Some(Content::Number(at.relocated().unwrap_or(Some(bits as i64))? as u32));
        }
        let register = scalar_register(operand)?;
        self.contents.iter().find(|known| known.0 == register).map(|known| known.1)
    }

    /// Where an instruction that jumps to an address in registers goes.
    pub fn destination(&self, at: &Located) -> Option<u64> {
        match (at.inst.op, self.content(at, Role::Src0)?) {
            (Op::SAddPcI64, Content::Number(distance)) => {
                at.end.checked_add_signed((distance as i32).into())
            }
            (Op::SSetpcB64 | Op::SSwappcB64, Content::Address(offset)) => Some(offset.into()),
            _ => None,
        }
    }

    /// Whether [`Known::after`] can give anything new.
    pub fn may_change(&self, op: Op) -> bool {
        !self.contents.is_empty()
            || matches!(op, Op::SGetpcB64 | Op::SSetVgprMsb | Op::SCallB64 | Op::SSwappcB64)
    }

    /// What is known after `at`. `is_followed` tells which addresses are worth keeping, and
    /// `enters` whether `at` is a call whose callee is followed.
    pub fn after(
        &self,
        target: &Target,
        at: &Located,
        enters: bool,
        is_followed: impl Fn(u64) -> bool,
    ) -> Known {
        let (inst, mut next) = (at.inst, self.clone());
        let source = |role| self.content(at, role);
        let arithmetic = || source(Role::Src0).zip(source(Role::Src1)).filter(|_| self.window > 0);
        let result = match inst.op {
            Op::SGetpcB64 => Some(Content::Address(at.end as u32)),
            Op::SCallB64 | Op::SSwappcB64 if enters => Some(Content::Address(at.end as u32)),
            Op::SMovB32 | Op::SMovB64 => source(Role::Src0),
            Op::SAddU32 | Op::SAddI32 | Op::SAddNcU64 => arithmetic().and_then(sum),
            Op::SSubU32 => arithmetic().and_then(|(left, right)| match right {
                Content::Number(number) => sum((left, Content::Number(number.wrapping_neg()))),
                Content::Address(_) => None,
            }),
            _ => None,
        };
        for written in inst.writes(target).filter(|reg| reg.file == RegisterFile::Sgpr) {
            next.contents.retain(|known| !written.indices().contains(&known.0.into()));
        }
        if inst.op == Op::SSetpcB64 {
            // A return address has served. Keeping it would keep apart the paths that follow.
            next.contents
                .retain(|known| Some(known.0) != scalar_register(inst.operand(Role::Src0)));
        }
        if let Some(known) = scalar_register(inst.operand(Role::Dst)).zip(result) {
            next.contents.insert(next.contents.partition_point(|other| other.0 < known.0), known);
        }
        next.window = if inst.op == Op::SGetpcB64 {
            ARITHMETIC_WINDOW
        } else {
            self.window.saturating_sub(1)
        };
        next.contents
            .retain(|known| !matches!(known.1, Content::Address(to) if !is_followed(to.into())));
        if next.window == 0
            || !next.contents.iter().any(|known| matches!(known.1, Content::Address(_)))
        {
            next.window = 0;
            next.contents.retain(|known| matches!(known.1, Content::Address(_)));
        }
        if inst.op == Op::SSetVgprMsb {
            next.banks = inst.operand(Role::Imm).and_then(Operand::as_constant).unwrap_or(0) as u8;
        }
        next
    }

    /// Gives the vector registers of `inst` their true numbers.
    pub fn extend_registers(&self, target: &Target, inst: &mut Inst) {
        for (info, operand) in inst.op.info().operands().iter().zip(inst.operands_mut()) {
            if let (Value::Reg(reg), Some(pair)) = (&mut operand.value, info.msb_pair)
                && reg.file == RegisterFile::Vgpr
            {
                reg.index += u16::from(self.banks >> (2 * pair) & 3) * target.facts().vgprs as u16;
            }
        }
    }

    /// `inst` as it must be written here, if its registers can be reached.
    pub fn fold_registers(&self, target: &Target, inst: &Inst) -> Option<Inst> {
        let mut folded = *inst;
        for operand in folded.operands_mut() {
            if let Value::Reg(reg) = &mut operand.value {
                reg.index %= target.facts().vgprs as u16;
            }
        }
        let mut extended = folded;
        self.extend_registers(target, &mut extended);
        (extended == *inst).then_some(folded)
    }
}

fn sum(terms: (Content, Content)) -> Option<Content> {
    use Content::{Address, Number};
    match terms {
        (Number(a), Number(b)) => Some(Number(a.wrapping_add(b))),
        (Address(a), Number(b)) | (Number(a), Address(b)) => Some(Address(a.wrapping_add(b))),
        (Address(_), Address(_)) => None,
    }
}
