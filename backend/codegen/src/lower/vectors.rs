//! The generic intrinsics that make a vector from the lanes of others.

use gfxc_ir::{Result, Type, Value};
use gfxc_targets::select::Intrinsic;

use super::Lowerer;
use super::values::Members;

impl Lowerer<'_> {
    /// `None` if the signature is wrong.
    pub(super) fn rearrange(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        arguments: &[Value],
    ) -> Result<Option<Members>> {
        use Intrinsic::*;
        let types = &self.module.types;
        let pieces = self.pieces(result)?;
        let Some(&(first, _)) = pieces.first() else { return Ok(None) };
        let suits = |ty| types.lanes(ty).is_some() && types.scalar(ty) == types.scalar(first);
        let has_index = matches!(intrinsic, VectorExtract | VectorInsert);
        let (vectors, index) = arguments.split_at(arguments.len().saturating_sub(has_index.into()));
        if !pieces
            .iter()
            .map(|piece| piece.0)
            .chain(vectors.iter().map(|&it| self.type_of(it)))
            .all(suits)
        {
            return Ok(None);
        }
        let count = self.member_count(result)?;
        let start = index.first().and_then(|&index| self.module.int_of(index));
        let start = start.and_then(|start| u16::try_from(start).ok()).map(usize::from);
        let vectors =
            vectors.iter().map(|&vector| self.value(vector)).collect::<Result<Vec<_>>>()?;
        let members: Members = match (intrinsic, &vectors[..], start) {
            (Stepvector, [], _) if types.is_int(types.scalar(first)) => {
                let size = self.member_size(first)?;
                (0..count as u128).map(|lane| self.number(size, lane)).collect()
            }
            (VectorReverse, [all], _) => all.iter().rev().copied().collect(),
            (VectorExtract, [all], Some(start)) => {
                all.iter().skip(start).take(count).copied().collect()
            }
            (VectorInsert, [all, part], Some(start)) if start + part.len() <= all.len() => {
                [&all[..start], part, &all[start + part.len()..]].concat().into()
            }
            (VectorInterleave2, [even, odd], _) => {
                even.iter().zip(odd).flat_map(|(&a, &b)| [a, b]).collect()
            }
            (VectorDeinterleave2, [all], _) => {
                all.iter().step_by(2).chain(all[1..].iter().step_by(2)).copied().collect()
            }
            _ => Members::new(),
        };
        Ok((members.len() == count).then_some(members))
    }
}
