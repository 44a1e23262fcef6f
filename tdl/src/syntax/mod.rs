//! Text to syntax trees. Both stages use nom: the lexer over characters, the grammar over tokens.

pub mod ast;
mod expressions;
mod input;
pub mod lexer;
mod statements;

use crate::{Diagnostic, Diagnostics, Sources, Span};
use ast::{Statement, StatementKind};
pub use statements::{KEYWORDS, file as parse};

/// Parses every file of `sources` and every file that they include. The result is indexed by file.
pub fn parse_all(sources: &mut Sources) -> Result<Vec<Vec<Statement>>, Diagnostics> {
    let mut errors = Diagnostics::new();
    let mut files = Vec::new();
    let mut includes = Vec::new();
    while let Some(source) = sources.files.get(files.len()) {
        let file = files.len() as u32;
        let statements = parse(file, &source.text, &mut errors);
        let mut included = Vec::new();
        for statement in &statements {
            let StatementKind::Include(path) = &statement.kind else { continue };
            match sources.include(file, &path.value) {
                Ok(other) => included.push((other as usize, path.span)),
                Err(error) => errors.push(Diagnostic::error(
                    path.span,
                    format!("cannot include `{}`: {error}", path.value),
                )),
            }
        }
        files.push(statements);
        includes.push(included);
    }
    errors.extend(include_cycle(&includes));
    errors.finish(files)
}

/// Searches depth first for a file that includes itself.
fn include_cycle(includes: &[Vec<(usize, Span)>]) -> Option<Diagnostic> {
    let mut on_path = vec![false; includes.len()];
    let mut followed = vec![0; includes.len()];
    for root in 0..includes.len() {
        let mut path = vec![root];
        while let Some(&file) = path.last() {
            let next = includes[file].get(followed[file]);
            on_path[file] = next.is_some();
            let Some(&(next, span)) = next else {
                path.pop();
                continue;
            };
            followed[file] += 1;
            if on_path[next] {
                let cycle = path[..path.len() - 1].iter().skip_while(|&&step| step != next);
                let error = Diagnostic::error(span, "this file includes itself");
                return Some(cycle.fold(error, |error, &step| {
                    error.label(includes[step][followed[step] - 1].1, "through this include")
                }));
            }
            path.push(next);
        }
    }
    None
}
