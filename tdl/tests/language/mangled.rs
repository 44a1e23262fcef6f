//! Damaged descriptions give records or errors that can be printed, and never a panic.

use gfxc_tdl::Sources;

use crate::cases::{cases, files};

const ODDITIES: [&str; 20] = [
    "{",
    "}",
    "<",
    ">",
    "(",
    "\"",
    "/*",
    "?",
    "#",
    "é",
    "\r",
    "\0",
    "NAME",
    "0",
    "-1",
    "0b1",
    "1025",
    "[]",
    "_",
    "170141183460469231731687303715884105727",
];

fn is_word(piece: &str) -> bool {
    piece.starts_with(|c: char| c.is_alphanumeric() || c == '_')
}

/// Words, and single other characters.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let (piece, rest) = text.split_at(word.max(first.len_utf8()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

pub fn mangle(text: &str, random: &mut fastrand::Rng) -> String {
    let mut pieces = pieces(text);
    let words: Vec<usize> = (0..pieces.len()).filter(|&index| is_word(pieces[index])).collect();
    for _ in 0..random.usize(1..=2) {
        let (anywhere, word) = (random.usize(..pieces.len()), words[random.usize(..words.len())]);
        // Most changes keep the syntax whole, so that they reach the evaluator.
        match random.u8(..10) {
            0 => pieces[anywhere] = "",
            1 => pieces[anywhere] = ODDITIES[random.usize(..ODDITIES.len())],
            2 | 3 => pieces[word] = ODDITIES[random.usize(..ODDITIES.len())],
            _ => pieces[word] = pieces[words[random.usize(..words.len())]],
        }
    }
    match random.u8(..16) {
        0 => pieces[..random.usize(..pieces.len())].concat(),
        _ => pieces.concat(),
    }
}

/// `MANGLE_ROUNDS` makes a longer run.
#[test]
fn mangled_cases() {
    let rounds = std::env::var("MANGLE_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut loaded, mut refused) = (0, 0);
    for case in cases("pass").into_iter().chain(cases("fail")) {
        let original = files(&case);
        for _ in 0..rounds {
            let mut files = original.clone();
            let (_, text) = &mut files[random.usize(..original.len())];
            *text = mangle(text, &mut random);
            match std::panic::catch_unwind(|| {
                crate::load_sources(Sources::from_texts(files.clone())).map(drop)
            }) {
                Ok(Ok(())) => loaded += 1,
                Ok(Err(errors)) if errors.starts_with("error: ") => refused += 1,
                other => panic!("{other:?} for {files:#?}"),
            }
        }
    }
    assert!(loaded > 0 && refused > 0);
}
