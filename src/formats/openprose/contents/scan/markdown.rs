//! Helpers for reading the Markdown of a contract.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// A larger contract is parsed in pieces of this size. No real one is that large.
pub const PIECE_BYTES: usize = 384 << 10;

/// Where the piece that starts at `start` ends, if possible before a block. The parser can take a
/// hundred times the memory of its text, so a huge contract is read in pieces.
pub fn end_of_piece(text: &str, start: usize) -> usize {
    let start_of_line = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
    let mut length = PIECE_BYTES;
    while start + length < text.len() {
        let end = text.floor_char_boundary(start + length);
        let mut last_block = start;
        let mut is_verbatim = false;
        let mut depth = 0;
        for (event, range) in Parser::new(&text[start..end]).into_offset_iter() {
            match event {
                Event::Start(tag) => {
                    if depth == 0 || (depth == 1 && tag == Tag::Item) {
                        last_block = start + range.start;
                        is_verbatim = false;
                    }
                    is_verbatim |= matches!(tag, Tag::CodeBlock(_) | Tag::HtmlBlock);
                    depth += 1;
                }
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        if start_of_line(last_block) > start {
            return start_of_line(last_block);
        }
        // One block fills the piece. Cut off, code or a comment would be read as prose.
        if !is_verbatim {
            return if start_of_line(end) > start {
                start_of_line(end)
            } else {
                end
            };
        }
        length *= 2;
    }
    text.len()
}

/// The events of one piece, without those for each line of HTML, with their ranges in the whole
/// text.
pub fn events(text: &str, piece: Range<usize>) -> Vec<(Event<'_>, Range<usize>)> {
    let start = piece.start;
    let wanted = Parser::new(&text[piece])
        .into_offset_iter()
        .filter(|(event, _)| !matches!(event, Event::Html(_)));
    wanted
        .map(|(event, range)| (event, range.start + start..range.end + start))
        .collect()
}

/// The text of a heading or code block, from the events after its start.
pub fn plain_text(events: &[(Event<'_>, Range<usize>)]) -> String {
    let mut text = String::new();
    for (event, _) in events {
        match event {
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock) => break,
            Event::Text(more) | Event::Code(more) => text += more,
            _ => {}
        }
    }
    text
}

/// The first word of a list item, without markup.
pub fn first_word(events: &[(Event<'_>, Range<usize>)]) -> Option<String> {
    let mut text = String::new();
    for (event, _) in events {
        match event {
            Event::Code(code) if text.is_empty() => {
                return code.split_whitespace().next().map(Into::into);
            }
            Event::Text(more) => text += more,
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::Emphasis | Tag::Link { .. }) => {}
            _ => break,
        }
    }
    let word = text.split_whitespace().next()?;
    let word = word.trim_end_matches([':', ',', ';', '.']);
    Some(word.trim_matches(['"', '\'']).to_owned())
}

/// The source of a list item or paragraph, if it is a pattern instance written as YAML.
pub fn unfenced_yaml(source: &str) -> Option<String> {
    let first_line = source.lines().next()?.trim_start();
    let (key, _) = first_line
        .trim_start_matches(['-', '*', '+', '{', ' '])
        .split_once(':')?;
    if !matches!(&*key.to_lowercase(), "name" | "pattern" | "with" | "config") {
        return None;
    }
    // Markdown's bullets and code spans are not YAML's.
    let bullet = source.len() - source.trim_start().len();
    let mut source = source.replace('`', "\"");
    if source[bullet..].starts_with(['*', '+']) {
        source.replace_range(bullet..=bullet, "-");
    }
    Some(source)
}
