//! Finds a routine in `routines.ll`, and fills in its `$words` for one use.

use crate::*;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub struct Routine {
    pub name: &'static str,
    /// The rest of the file, from its parameters on.
    rest: &'static str,
}

/// Each reads `@name @other.name(%a, %b) { ... }`, with both ends at the start of a line.
static ROUTINES: LazyLock<Vec<Routine>> = LazyLock::new(|| {
    const FILE: &str = include_str!("routines.ll");
    let parts = |(start, _)| {
        let (names, rest) =
            FILE[..start].ends_with('\n').then(|| FILE[start + 1..].split_once('('))??;
        Some(names.split('@').map(move |name| Routine { name: name.trim_end(), rest }))
    };
    FILE.match_indices('@').filter_map(parts).flatten().collect()
});

/// The call of a routine for one lane.
pub struct Use {
    pub result: Type,
    /// Each with its alignment, if it is a pointer.
    pub arguments: Vec<(Type, u64)>,
    pub lane: u32,
    pub is_volatile: bool,
}

/// The widest integer that code generation converts to a float of this type with one rounding.
pub fn kept_bits(float: Type) -> u64 {
    if float == Type::BFLOAT { 32 } else { 64 }
}

impl Routine {
    /// From an instruction's keyword, or an intrinsic's name with any suffixes.
    pub fn named(name: &str) -> Option<Routine> {
        let is_suffix = |part: &str| {
            part.contains(|c: char| c.is_ascii_digit())
                || ["inline", "half", "bfloat", "float", "double"].contains(&part)
        };
        let has_stem = |routine: &&Routine| {
            let rest = name.strip_prefix(routine.name);
            rest.is_some_and(|rest| {
                rest.is_empty() || (rest.starts_with('.') && rest[1..].split('.').all(is_suffix))
            })
        };
        // Those never have a routine, and most modules call no others.
        if name.starts_with("llvm.amdgcn.") {
            None
        } else {
            ROUTINES.iter().find(has_stem).copied()
        }
    }

    pub fn mismatch(self, offset: u32) -> Error {
        Error::new(offset, format!("this call does not match the signature of `{}`", self.name))
    }

    /// A definition of `@self`. `None` if the use does not suit the routine.
    pub fn text(self, module: &Module, usage: &Use) -> Option<String> {
        let show = |ty| module.types.display_whole(ty);
        let (names, rest) = self.rest.split_once(") {")?;
        let names: Vec<_> = names.split(',').collect();
        let parameters =
            usage.arguments.iter().zip(&names).map(|(it, name)| format!("{} {name}", show(it.0)));
        let (result, parameters) = (show(usage.result), parameters.collect::<Vec<_>>().join(", "));
        let mut pieces = rest.split_once("\n}")?.0.split('$');
        let mut text = format!(
            "define internal {result} @self({parameters}) alwaysinline {{{}",
            pieces.next()?
        );
        for piece in pieces {
            let (word, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric())?);
            text += &usage.word(&module.types, word)?;
            text += rest;
        }
        (names.len() == usage.arguments.len()).then(|| text + "\n}")
    }
}

impl Use {
    fn word(&self, types: &Types, word: &str) -> Option<String> {
        // A last `R` or digit names the result or an argument.
        let (stem, (ty, alignment)) = match word.split_at_checked(word.len().checked_sub(1)?)? {
            (stem, "R") => (stem, (self.result, 1)),
            (stem, digit @ ("0" | "1" | "2" | "3")) => {
                (stem, *self.arguments.get(digit.parse::<usize>().ok()?)?)
            }
            _ => (word, (self.result, 1)),
        };
        let format = || match ty {
            Type::HALF => Some((10, -24)),
            Type::BFLOAT => Some((7, -133)),
            Type::FLOAT => Some((23, -149)),
            Type::DOUBLE => Some((52, -1074)),
            _ => None,
        };
        Some(match stem {
            "" => types.display_whole(ty).to_string(),
            "bits" => types.bits(ty).to_string(),
            // An integer of twice the width.
            "doubled" => format!("i{}", 2 * types.bits(ty)),
            "align" => alignment.min(16).to_string(),
            // The highest signed integer.
            "highest" if types.is_int(ty) => ((1u128 << (types.bits(ty) - 1)) - 1).to_string(),
            // The bits in a float's fraction, and the exponent of its smallest denormal.
            "fraction" => format()?.0.to_string(),
            "leastexponent" => format()?.1.to_string(),
            "keptbits" => kept_bits(ty).to_string(),
            // An integer that can count the bytes that the pointers reach.
            "index" => {
                let spaces = self.arguments.iter().filter_map(|it| types.address_space(it.0));
                format!("i{}", spaces.map(address_space::index_bits).min()?)
            }
            "lane" => self.lane.to_string(),
            "volatile" => (if self.is_volatile { "volatile" } else { "" }).to_owned(),
            "isvolatile" => self.is_volatile.to_string(),
            _ => return None,
        })
    }
}
