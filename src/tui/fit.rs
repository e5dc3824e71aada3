//! Making text fit a width without cutting a word in two.

use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme;
use super::theme::span;
use crate::text;

/// Shortens a path by dropping its first components. The last one is cut only if it is too long by
/// itself.
pub fn path(path: &str, width: usize) -> String {
    let path = text::visible(path);
    if path.width() <= width {
        return path.into_owned();
    }
    let slashes = path.match_indices('/').map(|(at, _)| at);
    let characters = path.char_indices().map(|(at, _)| at);
    let start = slashes
        .chain(characters)
        .find(|start| path[*start..].width() < width)
        .unwrap_or(path.len());
    format!("…{}", &path[start..])
}

/// As many whole words of `line` as fit, and an ellipsis for the rest.
pub fn words(line: Line<'static>, width: usize) -> Line<'static> {
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    let mut kept = Line::default();
    'spans: for piece in line.spans {
        for word in piece.content.split_inclusive(' ') {
            let shown = if word.width() <= room {
                word
            } else {
                word.trim_end()
            };
            if shown.width() > room {
                if kept.spans.is_empty() {
                    kept.push_span(Span::styled(start_of(word, room), piece.style));
                }
                break 'spans;
            }
            room -= shown.width();
            kept.push_span(Span::styled(shown.to_owned(), piece.style));
        }
    }
    kept.push_span(span("…", theme::DIM));
    kept
}

fn start_of(word: &str, width: usize) -> String {
    let mut start = String::new();
    let mut used = 0;
    for c in word.chars() {
        used += c.width().unwrap_or(0);
        if used > width {
            break;
        }
        start.push(c);
    }
    start
}

/// `piece`, after the spaces that make it `width` wide.
pub fn right_aligned(piece: Span<'static>, width: usize) -> [Span<'static>; 2] {
    let [piece, gap] = padded(piece, width);
    [gap, piece]
}

/// `piece`, followed by the spaces that make it `width` wide.
pub fn padded(piece: Span<'static>, width: usize) -> [Span<'static>; 2] {
    let gap = width.saturating_sub(piece.width());
    [piece, Span::raw(" ".repeat(gap))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_words_and_paths_between_parts() {
        assert_eq!(
            words(Line::from("take a list of names"), 14).to_string(),
            "take a list …"
        );
        assert_eq!(words(Line::from("unbreakable"), 6).to_string(), "unbre…");
        assert_eq!(path("acme/skills/review/SKILL.md", 20), "…/review/SKILL.md");
        assert_eq!(path("acme/unbreakable", 6), "…kable");
    }
}
