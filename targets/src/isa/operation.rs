//! What is known about an operation on every processor: operands, tags and effects.

use super::generated::{ALL_OPS, OPERANDS, OPERATIONS};
use super::{
    Data, Extent, Flow, Form, Modifier, Number, Op, OperandKind, RegisterFile, Restriction, Role,
    Run, Tag, Text,
};

/// Defines a set of the members of a generated enum, held in one integer.
macro_rules! set_of {
    ($(#[$doc:meta])* $set:ident($bits:ty) of $member:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $set(pub $bits);

        const _: () = assert!(<$member>::ALL.len() <= <$bits>::BITS as usize);

        impl $set {
            pub const fn of(members: &[$member]) -> Self {
                let (mut bits, mut index) = (0, 0);
                while index < members.len() {
                    bits |= 1 << members[index] as u32;
                    index += 1;
                }
                Self(bits)
            }

            #[inline]
            pub const fn contains(self, member: $member) -> bool {
                self.0 >> member as u32 & 1 != 0
            }

            #[inline]
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            #[inline]
            pub fn iter(self) -> impl Iterator<Item = $member> {
                let mut rest = self.0;
                std::iter::from_fn(move || {
                    let member = <$member>::ALL.get(rest.trailing_zeros() as usize)?;
                    rest &= rest - 1;
                    Some(*member)
                })
            }
        }
    };
}

pub(crate) use set_of;

set_of!(
    /// A set of tags.
    Tags(u64) of Tag
);
set_of!(
    /// What an operand accepts.
    Kinds(u16) of OperandKind
);
set_of!(
    /// A set of special registers.
    Files(u32) of RegisterFile
);
set_of!(
    /// A set of forms.
    Forms(u32) of Form
);
set_of!(
    /// A set of modifiers.
    Modifiers(u128) of Modifier
);
set_of!(
    /// A set of restrictions.
    Restrictions(u16) of Restriction
);

/// An operation's description.
#[derive(Debug)]
pub struct OpInfo {
    pub(super) name: Text,
    pub(super) operands: Run,
    pub tags: Tags,
    /// Registers read without being named. `vcc` and `exec` are as wide as a lane mask.
    pub reads: Files,
    /// Registers written without being named.
    pub writes: Files,
    pub flow: Flow,
    /// The operation that gives the same result with `src0` and `src1` exchanged: often itself.
    pub commuted: Option<Op>,
    pub restrictions: Restrictions,
}

impl OpInfo {
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name.as_str()
    }

    /// Results first, then sources: the same list in every form and on every processor.
    #[inline]
    pub fn operands(&self) -> &'static [OperandInfo] {
        self.operands.of(&OPERANDS)
    }

    /// Where the operand called `role` is in [`Self::operands`].
    #[inline]
    pub fn position(&self, role: Role) -> Option<usize> {
        self.operands().iter().position(|operand| operand.role == role)
    }
}

/// One operand of an operation.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo {
    pub role: Role,
    pub data: Data,
    /// The type that its constants are encoded in: nearly always `data`.
    pub constants: Data,
    /// What the operation accepts here. A form or a processor may accept less.
    pub kinds: Kinds,
    pub extent: Extent,
    /// The registers that it takes, unless that depends on the wave size or on other operands.
    pub fixed_dwords: Option<u8>,
    pub read: bool,
    pub written: bool,
    pub neg_abs: bool,
    /// A result that may not share a register with any source.
    pub early_clobber: bool,
    /// Whether a tuple must start where the processor's tuples usually do.
    pub aligned: bool,
    /// Which pair of bits of `s_set_vgpr_msb` extends its register number, counting from the
    /// lowest. With `None`, it reaches only the first 256 vector registers.
    pub msb_pair: Option<u8>,
}

impl OperandInfo {
    #[inline]
    pub fn accepts(&self, kind: OperandKind) -> bool {
        self.kinds.contains(kind)
    }

    /// The registers that its type needs. Modifiers can change the number: see [`Extent`].
    #[inline(always)]
    pub fn dwords(&self, lane_mask_dwords: u8) -> u8 {
        match (self.data, self.extent) {
            (Data::LaneMask, _) => lane_mask_dwords,
            (_, Extent::PerWave) => self.data.dwords().div_ceil(lane_mask_dwords),
            _ => self.data.dwords(),
        }
    }
}

/// The shape of a [`Data`] type.
#[derive(Clone, Copy, Debug)]
pub struct DataLayout {
    pub number: Number,
    /// Bits in each element.
    pub width: u8,
    pub elements: u8,
}

impl Data {
    #[inline]
    pub fn bits(self) -> u32 {
        let layout = self.layout();
        u32::from(layout.width) * u32::from(layout.elements)
    }

    #[inline]
    pub fn dwords(self) -> u8 {
        self.bits().div_ceil(32) as u8
    }
}

impl Op {
    pub fn all() -> impl ExactSizeIterator<Item = Op> + Clone {
        ALL_OPS.iter().copied()
    }

    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &OPERATIONS[self as usize]
    }

    #[inline]
    pub fn is(self, tag: Tag) -> bool {
        self.info().tags.contains(tag)
    }

    #[inline]
    pub fn name(self) -> &'static str {
        self.info().name()
    }
}
