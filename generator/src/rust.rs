//! What every subject needs to write Rust: names, literals, enums and shared tables.

use gfxc_tdl::Enum;
use proc_macro2::{Ident, Literal, Span, TokenStream};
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
    const LINE: usize = 100;
    let flat = tokens.to_string();
    let mut text = String::from("// Generated from the descriptions. Edit those instead.\n");
    let (mut line_start, mut in_string, mut escaped) = (0, false, false);
    for (index, pair) in flat.as_bytes().windows(2).enumerate() {
        match pair {
            _ if escaped => escaped = false,
            [b'\\', _] => escaped = true,
            [b'\'', b'"'] if !in_string => escaped = true,
            [b'"', _] => in_string = !in_string,
            [b',' | b';', b' '] if !in_string && index > line_start + LINE => {
                text.extend([&flat[line_start..=index], "\n"]);
                line_start = index + 2;
            }
            _ => {}
        }
    }
    text + &flat[line_start..]
}

#[test]
fn lines_break_only_between_tokens() {
    let words = ["a, \"b, \\", "c'; d"].repeat(40);
    let tokens = quote!(const A: B = [#(#words, '"'),*];);
    let text = to_text(tokens.clone());
    assert!(text.lines().count() > 5 && text.lines().all(|line| line.len() < 130));
    assert_eq!(text.parse::<TokenStream>().unwrap().to_string(), tokens.to_string());
}
