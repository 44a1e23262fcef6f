//! Finds intrinsics by the names that calls and predicates give them.

use super::Intrinsic;
use super::generated::{BUILTINS, is_available};
use crate::Target;

/// Whether a part of an intrinsic's name stands for a type: `f32`, `v4i32`, `p1`, or `float`.
fn is_type_suffix(part: &str) -> bool {
    let mut rest = part;
    while let Some(after) =
        ["bf", "v", "p", "i", "f"].iter().find_map(|letter| rest.strip_prefix(letter))
        && after.starts_with(|next: char| next.is_ascii_digit())
    {
        rest = after.trim_start_matches(|next: char| next.is_ascii_digit());
    }
    (rest.is_empty() && !part.is_empty()) || matches!(rest, "half" | "bfloat" | "float" | "double")
}

/// The name, and then what is left as each type suffix is taken off.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        Some(name.rsplit_once('.').filter(|(_, suffix)| is_type_suffix(suffix))?.0)
    })
}

impl Intrinsic {
    /// From the name in a call. The call's own types count, so its suffixes need only look like types.
    pub fn called(name: &str) -> Option<Intrinsic> {
        stems(name).find_map(Intrinsic::named)
    }

    /// Whether the target has an intrinsic, which may be named with or without type suffixes, or as one
    /// of clang's builtins. `None` if there is no such intrinsic.
    pub fn is_invocable(name: &str, target: &Target) -> Option<bool> {
        if let Some(builtin) = name.strip_prefix("__builtin_amdgcn_") {
            return is_builtin_invocable(builtin, target);
        }
        if let Some(intrinsic) = Intrinsic::called(name) {
            return Some(intrinsic.is_allowed(target));
        }
        let is_overload = |it: &Intrinsic| {
            it.name().starts_with(name) && stems(it.name()).any(|stem| stem == name)
        };
        let overloads = Intrinsic::ALL.into_iter().filter(is_overload);
        overloads.map(|it| it.is_allowed(target)).max().or_else(|| {
            let spelt = name.strip_prefix("llvm.amdgcn.")?.replace('.', "_");
            BUILTINS.iter().any(|row| row.0 == spelt).then_some(false)
        })
    }
}

/// clang has a builtin for each type of an intrinsic, and marks that by a last part or letter.
fn is_builtin_invocable(builtin: &str, target: &Target) -> Option<bool> {
    if let Some(row) = BUILTINS.iter().find(|row| row.0 == builtin) {
        return Some(is_available(row.1, target));
    }
    let is_type = |part: &str| {
        matches!(part, "u32" | "u64")
            || part.strip_prefix('b').is_some_and(|bits| bits.parse::<u8>().is_ok())
    };
    let untyped = builtin.rsplit_once('_').filter(|split| is_type(split.1)).map(|split| split.0);
    let mut spellings =
        [Some(builtin), untyped, builtin.strip_suffix(['f', 'h', 'l'])].into_iter().flatten();
    let invocable = |name: &str| {
        Intrinsic::is_invocable(&format!("llvm.amdgcn.{}", name.replace('_', ".")), target)
    };
    spellings.find_map(invocable)
}
