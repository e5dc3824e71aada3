//! The terminal's own sixteen colours and no backgrounds, so that dark and light themes both work.
//! Colour only repeats what a word or a mark already says.

use ratatui::style::Style;
use ratatui::text::Span;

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

/// Styled text with control and hidden characters escaped. All text from a dependency must go
/// through this.
pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(text::visible(text.as_ref()).into_owned(), style)
}
