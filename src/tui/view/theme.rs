//! The terminal's own sixteen colours and no backgrounds, so that dark and light themes both work.
//! Colour only repeats what a word or a mark already says.

use ratatui::{style::Style, text::Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const HEADING: Style = ACCENT.bold();
pub const ID: Style = Style::new().magenta();
pub const GOOD: Style = Style::new().green();
pub const WARN: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();
pub const SELECTED: Style = ACCENT.reversed().not_dim();
pub const MATCH: Style = WARN.reversed().underlined();

/// The one way for text to get on the screen.
pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(text::visible(text.as_ref()).into_owned(), style)
}

/// The end of `text`, which for a path says the most, in at most `width` columns.
pub fn tail(text: &str, width: usize) -> String {
    let text = text::visible(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let mut room = width.saturating_sub(1);
    let fits = |(_, c): &(usize, char)| room.checked_sub(c.width().unwrap_or(0)).inspect(|left| room = *left).is_some();
    let start = text.char_indices().rev().take_while(fits).last().map_or(text.len(), |(at, _)| at);
    format!("…{}", &text[start..])
}
