//! Gives each symbol and section a name of its own that assembly can spell.

use std::fmt;

use rustc_hash::FxHashSet;

use crate::object::{Linkage, Name, Object, can_be_spelt};

pub(super) struct Names {
    symbols: Vec<String>,
    sections: Vec<String>,
}

/// The label of a place that a branch leads to.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub section: usize,
    /// Or its offset, if the section has no address.
    pub address: u64,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".L{}_{:x}", self.section, self.address)
    }
}

/// Each name that is `Some` and not taken yet. The others become `stem` and their index.
fn unique<'n>(
    wanted: impl Iterator<Item = (usize, Option<&'n str>)>,
    count: usize,
    stem: impl Fn(usize) -> &'static str,
) -> Vec<String> {
    let (mut names, mut taken) = (vec![String::new(); count], FxHashSet::default());
    for (index, name) in wanted {
        if let Some(name) = name.filter(|&name| taken.insert(name)) {
            names[index] = name.to_owned();
        }
    }
    for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
        *name = format!("{}{index}", stem(index));
        while taken.contains(name.as_str()) {
            name.push('_');
        }
    }
    names
}

impl Names {
    pub fn new(object: &Object) -> Names {
        // A linked object can have several local symbols of one name, and a global one too.
        let mut symbols: Vec<_> = object.symbols.iter().enumerate().collect();
        symbols.sort_by_key(|(_, symbol)| symbol.linkage == Linkage::Local);
        let is_usable =
            |name: &&str| !name.is_empty() && can_be_spelt(name) && !name.starts_with(".L");
        let symbols =
            symbols.iter().map(|(index, symbol)| (*index, Some(&*symbol.name).filter(is_usable)));
        let stem = |index: usize| {
            if object.symbols[index].linkage == Linkage::Local { ".Lsymbol" } else { "symbol" }
        };

        let is_plain = |name: &&str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._$".contains(&byte);
            !name.is_empty() && name.bytes().all(is_plain) && !name.starts_with(".debug_")
        };
        let sections = object.sections.iter().map(|section| Some(&*section.name).filter(is_plain));
        let family =
            |index: usize| if object.sections[index].is_code() { ".text." } else { ".section" };
        Names {
            symbols: unique(symbols, object.symbols.len(), stem),
            sections: unique(sections.enumerate(), object.sections.len(), family),
        }
    }

    pub fn symbol(&self, index: usize) -> Name<'_> {
        Name { text: &self.symbols[index], is_operand: false }
    }

    /// In quotes, unless no register or modifier could have its name.
    pub fn operand(&self, index: usize) -> Name<'_> {
        Name { text: &self.symbols[index], is_operand: true }
    }

    pub fn section(&self, index: usize) -> &str {
        &self.sections[index]
    }
}
