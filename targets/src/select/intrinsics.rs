//! Finds intrinsics by the names that calls and predicates give them.

use super::Intrinsic;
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
            return match Intrinsic::of_builtin(builtin, target) {
                Some((intrinsic, holds)) => Some(holds && intrinsic.is_allowed(target)),
                None => {
                    let name = format!("llvm.amdgcn.{}", builtin.replace('_', "."));
                    Intrinsic::is_invocable(&name, target)
                }
            };
        }
        if let Some(intrinsic) = Intrinsic::called(name) {
            return Some(intrinsic.is_allowed(target));
        }
        let is_overload = |it: &Intrinsic| {
            it.name().starts_with(name) && stems(it.name()).any(|stem| stem == name)
        };
        Intrinsic::ALL.into_iter().filter(is_overload).map(|it| it.is_allowed(target)).max()
    }
}
