//! Errors in descriptions, their collection, and their rendering in the manner of rustc.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use rustc_hash::FxHashSet;

use crate::{Sources, Span, limits};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// One error. Start from [`Diagnostic::error`] or [`Record::error`](crate::Record::error).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Diagnostic {
    message: String,
    span: Option<Span>,
    labels: Vec<(Span, String)>,
    footers: Vec<(Footer, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Footer {
    Note,
    Help,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::unplaced(message) }
    }

    /// An error that belongs to no place in a description.
    pub fn unplaced(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, labels: Vec::new(), footers: Vec::new() }
    }

    /// Points at a related place, or explains the error's own.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Footer::Note, text.into()));
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Footer::Help, text.into()));
        self
    }

    /// Adds "did you mean" if one of `candidates` is close to the misspelt `name`.
    pub fn suggest<S: AsRef<str>>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        match suggest(name, candidates) {
            Some(found) => self.help(format!("did you mean `{}`?", found.as_ref())),
            None => self,
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn span(&self) -> Option<Span> {
        self.span
    }

    pub fn labels(&self) -> &[(Span, String)] {
        &self.labels
    }

    /// Its notes and helps.
    pub fn footers(&self) -> impl Iterator<Item = &str> {
        self.footers.iter().map(|(_, text)| text.as_str())
    }

    /// The error with its source lines, as plain text.
    pub fn render(&self, sources: &Sources) -> String {
        self.render_with(sources, &Renderer::plain())
    }

    fn render_with(&self, sources: &Sources, renderer: &Renderer) -> String {
        let mut marks: Vec<(Span, &str)> =
            self.labels.iter().map(|(span, text)| (*span, text.as_str())).collect();
        if let Some(span) = self.span {
            let own = marks.iter().position(|mark| mark.0 == span).map(|index| marks.remove(index));
            marks.insert(0, own.unwrap_or((span, "")));
        }
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        let mut shown = FxHashSet::default();
        for file in marks.iter().map(|mark| mark.0.file).filter(|&file| shown.insert(file)) {
            let Some(source) = sources.files.get(file as usize) else { continue };
            let annotations =
                marks.iter().filter(|mark| mark.0.file == file).map(|&(span, text)| {
                    let kind = if Some(span) == self.span {
                        AnnotationKind::Primary
                    } else {
                        AnnotationKind::Context
                    };
                    kind.span(span.range()).label((!text.is_empty()).then_some(text))
                });
            let snippet = Snippet::source(&source.text).path(source.path.to_string_lossy());
            group = group.element(snippet.annotations(annotations));
        }
        for (footer, text) in &self.footers {
            let level = if *footer == Footer::Note { Level::NOTE } else { Level::HELP };
            group = group.element(level.message(text));
        }
        renderer.render(&[group]) + "\n"
    }
}

/// Collects errors, so that one run reports several.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    seen: FxHashSet<(Option<Span>, String)>,
}

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an error, unless one with the same place and message is here: a faulty member that fifty
    /// records inherit is reported once.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if self.seen.insert((diagnostic.span, diagnostic.message.clone())) {
            self.list.push(diagnostic);
        }
    }

    /// Keeps the error of `result`, if any, and hands back its value.
    pub fn report<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// `value` if there were no errors.
    pub fn finish<T>(self, value: T) -> Result<T, Diagnostics> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.list.iter()
    }

    /// The errors with their source lines, as plain text.
    pub fn render(&self, sources: &Sources) -> String {
        self.render_with(sources, &Renderer::plain())
    }

    /// The same with a terminal's colours.
    pub fn render_colored(&self, sources: &Sources) -> String {
        self.render_with(sources, &Renderer::styled())
    }

    fn render_with(&self, sources: &Sources, renderer: &Renderer) -> String {
        let shown = self.list.iter().take(limits::ERRORS);
        let mut parts: Vec<String> =
            shown.map(|error| error.render_with(sources, renderer)).collect();
        if self.len() > limits::ERRORS {
            parts.push(format!("Only the first {} errors are shown.\n", limits::ERRORS));
        }
        parts.join("\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut diagnostics = Self::new();
        diagnostics.push(diagnostic);
        diagnostics
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

/// The candidate that `name` most likely misspells, if any is close.
pub fn suggest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    const LONGEST_NAME: usize = 100;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let tolerance = (name.len() + 1) / 3;
    let lower = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| {
            candidate.as_ref() != name && candidate.as_ref().len().abs_diff(name.len()) <= tolerance
        })
        .map(|candidate| {
            (strsim::osa_distance(&lower, &candidate.as_ref().to_lowercase()), candidate)
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, candidate)| candidate)
}
