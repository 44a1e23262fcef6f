//! What every subject needs to write Rust: names, literals, enums and shared tables.

use std::fmt::Write;

use gfxc_tdl::Enum;
use proc_macro2::{Delimiter, Ident, Literal, Spacing, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

/// `v_add_f32` as `VAddF32`.
pub fn camel(name: &str) -> Ident {
    let mut text = String::new();
    for word in name.split(|c: char| !c.is_ascii_alphanumeric()) {
        let mut letters = word.chars();
        text.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        text.extend(letters);
    }
    identifier(&text)
}

/// `VgprFile` as `vgpr_file`.
pub fn snake(name: &str) -> String {
    let mut text = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

/// `name` as an identifier, with an underscore added if Rust would not take it as it is.
pub fn identifier(name: &str) -> Ident {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    // Every keyword is shorter than this, and parsing is slow.
    const LONGER_THAN_KEYWORDS: usize = 9;
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format_ident!("_{name}_")
    } else if name.len() < LONGER_THAN_KEYWORDS && syn::parse_str::<Ident>(&name).is_err() {
        format_ident!("{name}_")
    } else {
        Ident::new(&name, Span::call_site())
    }
}

/// An integer with no type suffix.
pub fn int(value: impl TryInto<i128>) -> Literal {
    Literal::i128_unsuffixed(value.try_into().ok().expect("described integers fit in 128 bits"))
}

/// A description's doc comment as an attribute. Only its first paragraph is kept, on one line, so
/// that nothing in it becomes a doc test.
pub fn doc(text: &str) -> TokenStream {
    let words = text.split("\n\n").next().unwrap_or("").split_whitespace();
    let line = words.collect::<Vec<_>>().join(" ").replace("```", "`");
    if line.is_empty() { quote!() } else { quote!(#[doc = #line]) }
}

/// A described enum as a Rust enum of the same name, with `ALL` and `name()`.
pub fn emit_enum(described: &Enum) -> TokenStream {
    let (name, about) = (identifier(&described.name), doc(&described.doc));
    let variants: Vec<_> = described.variants.iter().map(|variant| camel(&variant.name)).collect();
    let docs = described.variants.iter().map(|variant| doc(&variant.doc));
    let names = described.variants.iter().map(|variant| &*variant.name);
    let count = int(variants.len());
    quote! {
        #about
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum #name { #(#docs #variants),* }

        impl #name {
            pub const ALL: [#name; #count] = [#(#name::#variants),*];

            /// Its name in the descriptions.
            pub fn name(self) -> &'static str {
                match self { #(#name::#variants => #names),* }
            }
        }
    }
}

/// Statics that are written once, however many processors have equal ones.
pub struct Pool {
    prefix: &'static str,
    by_text: FxHashMap<String, Ident>,
    items: TokenStream,
}

impl Pool {
    /// The statics will be named `PREFIX_0`, `PREFIX_1` and so on.
    pub fn new(prefix: &'static str) -> Pool {
        Pool { prefix, by_text: FxHashMap::default(), items: TokenStream::new() }
    }

    /// The name of a static array of `element` that holds `rows`.
    pub fn array(&mut self, element: &TokenStream, rows: &[TokenStream]) -> Ident {
        let count = int(rows.len());
        let rest = quote!(: [#element; #count] = [#(#rows),*];);
        let next = self.by_text.len();
        let name = self.by_text.entry(rest.to_string()).or_insert_with(|| {
            let name = format_ident!("{}_{next}", self.prefix);
            self.items.extend(quote!(static #name #rest));
            name
        });
        name.clone()
    }

    pub fn finish(self) -> TokenStream {
        self.items
    }
}

/// Source text with lines short enough for rustc's messages to be readable.
pub(crate) fn to_text(tokens: TokenStream) -> String {
    let mut text = String::from("// Generated from the descriptions. Edit those instead.\n");
    write_tokens(tokens, &mut text, &mut 0);
    text
}

fn write_tokens(tokens: TokenStream, text: &mut String, line_start: &mut usize) {
    const LINE: usize = 100;
    for token in tokens {
        let ends_line = match token {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Parenthesis => ("(", ")"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::None => ("", ""),
                };
                text.push_str(open);
                write_tokens(group.stream(), text, line_start);
                text.push_str(close);
                false
            }
            TokenTree::Punct(mark) => {
                text.push(mark.as_char());
                if mark.spacing() == Spacing::Joint {
                    continue;
                }
                matches!(mark.as_char(), ',' | ';') && text.len() - *line_start > LINE
            }
            word => {
                let _ = write!(text, "{word}");
                false
            }
        };
        text.push(if ends_line { '\n' } else { ' ' });
        if ends_line {
            *line_start = text.len();
        }
    }
}
