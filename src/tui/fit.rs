//! Making text fit a width without cutting a word in two.

use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme;
use super::theme::span;
use crate::text;

/// The end of a path, which says the most, from a slash on. Only a last part that is too long by itself is cut.
pub fn path(path: &str, width: usize) -> String {
    let path = text::visible(path);
    if path.width() <= width {
        return path.into_owned();
    }
    let after_a_slash = path.match_indices('/').map(|(at, _)| at);
    let anywhere = path.char_indices().map(|(at, _)| at);
    let start = after_a_slash
        .chain(anywhere)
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

fn start_of(word: &str, mut room: usize) -> String {
    let fits = |c: &char| {
        room.checked_sub(c.width().unwrap_or(0))
            .inspect(|left| room = *left)
            .is_some()
    };
    word.chars().take_while(fits).collect()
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
