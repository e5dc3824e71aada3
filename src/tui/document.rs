//! Styled lines for a pager. All text is made visible on its way in.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::theme;
use super::theme::span;
use crate::model::CommitId;
use crate::util::error::Error;

/// A longer line goes on in the next, so that drawing a screen never has more than this to wrap.
const LONGEST_LINE: usize = 2_000;

#[derive(Debug, Clone, Default)]
pub struct Paragraph {
    /// Stands left of the text, which wraps beside it.
    pub gutter: Span<'static>,
    pub text: Line<'static>,
    /// The text in lower case, for searching.
    pub folded: String,
}

/// Where Enter leads from a paragraph.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Link {
    Place(Place),
    Commit(CommitId),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

/// A file's row in the list beside a diff.
#[derive(Debug, Clone)]
pub struct FileEntry {
    pub mark: Span<'static>,
    pub path: Span<'static>,
    /// Lines added and removed.
    pub lines: Option<(usize, usize)>,
    /// Its first paragraph.
    pub start: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Document {
    pub title: String,
    pub paragraphs: Vec<Paragraph>,
    pub files: Vec<FileEntry>,
    pub hunks: Vec<usize>,
    /// By paragraph, in order.
    pub links: Vec<(usize, Link)>,
    /// The paragraph to open at, if not where the pager is.
    pub opens_at: Option<usize>,
}

pub fn indent() -> Span<'static> {
    span("  ", theme::PLAIN)
}

impl Document {
    pub fn titled(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, gutter: Span<'static>, spans: impl IntoIterator<Item = Span<'static>>) {
        let blank_gutter = Span::raw(" ".repeat(gutter.width()));
        let mut paragraph = Paragraph {
            gutter,
            ..Paragraph::default()
        };
        for piece in spans {
            let mut rest = &*piece.content;
            while !rest.is_empty() {
                let (fits, more) =
                    rest.split_at(rest.floor_char_boundary(LONGEST_LINE - paragraph.folded.len()));
                paragraph.folded += &fits.to_ascii_lowercase();
                paragraph
                    .text
                    .push_span(Span::styled(fits.to_owned(), piece.style));
                if !more.is_empty() {
                    let next = Paragraph {
                        gutter: blank_gutter.clone(),
                        ..Paragraph::default()
                    };
                    self.paragraphs
                        .push(std::mem::replace(&mut paragraph, next));
                }
                rest = more;
            }
        }
        self.paragraphs.push(paragraph);
    }

    /// Makes the next paragraph lead somewhere.
    pub fn link(&mut self, link: Link) {
        self.links.push((self.paragraphs.len(), link));
    }

    pub fn say(&mut self, text: impl AsRef<str>, style: Style) {
        self.push(Span::default(), [span(text, style)]);
    }

    /// A blank line, unless there is one or nothing yet.
    pub fn gap(&mut self) {
        if self
            .paragraphs
            .last()
            .is_some_and(|last| !last.folded.is_empty())
        {
            self.say("", theme::PLAIN);
        }
    }

    pub fn heading(&mut self, title: impl AsRef<str>) {
        self.gap();
        self.say(title, theme::HEADING);
    }

    pub fn problem(&mut self, mark: &str, style: Style, problem: &Error) {
        self.push(span(mark, style.bold()), [span(&problem.message, style)]);
        for line in &problem.details {
            self.push(indent(), [span(line, theme::PLAIN)]);
        }
        if let Some(hint) = &problem.hint {
            self.push(span("  hint: ", theme::ACCENT), [span(hint, theme::PLAIN)]);
        }
    }

    /// Writes the first `most` of `items`, and counts the rest.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        most: usize,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let mut items = items.into_iter();
        items.by_ref().take(most).for_each(|item| write(self, item));
        let more = items.count();
        if more > 0 {
            self.push(indent(), [span(format!("… and {more} more"), theme::DIM)]);
        }
    }
}
