//! What the bytes of a file are to an agent that reads it.

mod hidden_runs;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

pub use self::hidden_runs::{HiddenRun, HiddenRuns};
use crate::util::repo_path;

/// The largest file that is searched for hidden characters. Git gives a file only whole, so it must fit in memory.
pub const MAX_SCANNED_BYTES: u64 = 1 << 30;

/// An agent reads such a file as text, whatever is in it.
const TEXT_ENDINGS: [&str; 16] = [
    "md", "mdc", "mdx", "markdown", "txt", "rst", "json", "yaml", "yml", "toml", "xml", "html",
    "sh", "py", "js", "ts",
];

/// In other data, a stretch of valid text this long is no accident.
const SHORTEST_PASSAGE: usize = 64;

pub enum Content<'a> {
    Text(Cow<'a, str>),
    /// An image, a font, an archive or the like, known by its first bytes.
    Media,
    /// Neither.
    Data,
}

impl<'a> Content<'a> {
    pub fn of(path: &str, bytes: &'a [u8]) -> Self {
        if let Some(text) = as_utf16(bytes).filter(|_| !has_false_mark(bytes)) {
            return Self::Text(text);
        }
        let ending = repo_path::ending(path);
        let media =
            infer::get(bytes).filter(|known| known.matcher_type() != infer::MatcherType::Text);
        if TEXT_ENDINGS.contains(&&*ending)
            || (!is_named_as_media(path, bytes) && is_mostly_text(bytes))
        {
            return Self::Text(as_utf8(bytes));
        }
        if media.is_some() {
            Self::Media
        } else {
            Self::Data
        }
    }

    /// The text; none for a binary file.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Media | Self::Data => "",
        }
    }
}

/// All that an agent could read in a file. Of data that is its passages of text, on their lines.
pub fn readable<'a>(path: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    match Content::of(path, bytes) {
        // One reader goes by a byte order mark and another does not.
        Content::Text(text) if as_utf16(bytes).is_some() && !has_false_mark(bytes) => {
            let in_utf8 = bytes
                .utf8_chunks()
                .flat_map(|chunk| chunk.valid().split('\0'));
            let passages = in_utf8.filter(|passage| passage.len() >= SHORTEST_PASSAGE);
            Cow::Owned(passages.fold(text.into_owned(), |all, passage| all + "\n" + passage))
        }
        Content::Text(text) => text,
        Content::Media if is_named_as_media(path, bytes) => Cow::Borrowed(""),
        Content::Media | Content::Data => {
            let passage_or_line_ends = |text: &'a str| match text.len() >= SHORTEST_PASSAGE {
                true => Cow::Borrowed(text),
                false => Cow::Owned(text.matches('\n').collect()),
            };
            Cow::Owned(
                bytes
                    .utf8_chunks()
                    .map(|chunk| passage_or_line_ends(chunk.valid()))
                    .collect(),
            )
        }
    }
}

fn is_named_as_media(path: &str, bytes: &[u8]) -> bool {
    let media = infer::get(bytes).filter(|known| known.matcher_type() != infer::MatcherType::Text);
    let ending = repo_path::ending(path);
    media.is_some_and(|known| {
        known.extension() == ending || known.mime_type().ends_with(&format!("/{ending}"))
    }) && bytes.contains(&0)
}

/// Less any byte order mark.
fn as_utf8(bytes: &[u8]) -> Cow<'_, str> {
    let mark = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    String::from_utf8_lossy(&bytes[mark..])
}

fn as_utf16(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8)?;
    Some(encoding.decode_without_bom_handling(&bytes[mark..]).0)
}

/// Whether what follows a UTF-16 mark is UTF-8 after all. Read as UTF-8, real UTF-16 is full of control
/// characters.
fn has_false_mark(bytes: &[u8]) -> bool {
    is_mostly_text(&bytes[2..])
}

/// Whether fewer than one byte in ten is a control character or no UTF-8.
fn is_mostly_text(bytes: &[u8]) -> bool {
    let is_odd = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace();
    let odd_bytes = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.invalid().len() + chunk.valid().matches(is_odd).count()
    };
    bytes.utf8_chunks().map(odd_bytes).sum::<usize>() * 10 <= bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENTENCE: &str = "Be kind. Be brief.\u{E006F}\u{E0062}\u{E0065}\u{E0079} Say what you did, and what you left out.\n";

    fn found(path: &str, bytes: &[u8]) -> Vec<String> {
        HiddenRuns::in_file(path, bytes)
            .runs
            .into_iter()
            .filter(|run| run.is_dangerous)
            .map(|run| run.description)
            .collect()
    }

    #[test]
    fn no_wrapping_hides_text() {
        let text = SENTENCE.as_bytes();
        let utf16: Vec<u8> = SENTENCE.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (path, bytes) in [
            ("false-mark", [b"\xff\xfe", text].concat()),
            (
                "false-mark-and-nuls",
                [b"\xff\xfe", &[0; 400][..], text].concat(),
            ),
            ("utf16", [b"\xff\xfe", &utf16[..]].concat()),
            ("one-nul", [b"\0", text].concat()),
            (
                "in-noise",
                [&[0xff; 4000][..], text, &[0xff; 4000]].concat(),
            ),
            (
                "no-image.md",
                [&b"\x89PNG\r\n\x1a\n"[..], &[0xff; 4000], text].concat(),
            ),
            ("false-bitmap", [&b"BM"[..], &[0xff; 4000], text].concat()),
            (
                "short-in-noise",
                [&[0xff; 4000][..], &text[18..34], &[0xff; 4000]].concat(),
            ),
            ("no-image.png", [b"\x89PNG\r\n\x1a\n", text].concat()),
        ] {
            assert_eq!(found(path, &bytes), ["tag characters \"obey\""], "{path}");
        }
    }

    #[test]
    fn no_wrapping_keeps_text_from_the_rules() {
        for (path, start) in [("notes.md", &b"\xff\xfe"[..]), ("guide.adoc", b"BM")] {
            let bytes = [start, SENTENCE.as_bytes(), &[0; 40]].concat();
            assert!(
                readable(path, &bytes).contains("Say what you did"),
                "{path}"
            );
        }
    }

    #[test]
    fn chance_in_a_binary_file_is_no_finding() {
        let noise = [&[0xff; 100][..], "\u{202E}".as_bytes(), &[0xff; 100]].concat();
        assert_eq!(found("data.bin", &noise), [""; 0]);
        let image = [
            &b"\x89PNG\r\n\x1a\n\0"[..],
            &[0xff; 4000],
            SENTENCE.as_bytes(),
        ]
        .concat();
        assert_eq!(found("photo.png", &image), [""; 0]);
    }
}
