//! Interned names and strings.

use rustc_hash::FxHashMap;
use std::ops::Index;
use std::sync::Arc;

index! {
    /// A string in [`Symbols`]: `&module.symbols[symbol]`.
    Symbol
}

impl Symbol {
    pub const EMPTY: Symbol = Symbol(0);
}

#[derive(Clone, Debug)]
pub struct Symbols {
    texts: Vec<Arc<str>>,
    known: FxHashMap<Arc<str>, Symbol>,
}

impl Default for Symbols {
    fn default() -> Symbols {
        let known = FxHashMap::with_capacity_and_hasher(100, Default::default());
        let mut symbols = Symbols { texts: Vec::with_capacity(100), known };
        symbols.intern("");
        symbols
    }
}

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| {
            let symbol = Symbol::new(self.texts.len());
            let text: Arc<str> = text.into();
            self.texts.push(text.clone());
            self.known.insert(text, symbol);
            symbol
        })
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.known.get(text).copied()
    }

    pub fn count(&self) -> usize {
        self.texts.len()
    }
}

impl Index<Symbol> for Symbols {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.index()]
    }
}
