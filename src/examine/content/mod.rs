//! Decodes the bytes of a file in the ways in which an agent might read them.

mod file;
mod hidden_runs;
pub(super) mod quote;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

pub(super) use self::file::DeliveredFile;
pub use self::hidden_runs::{HiddenRun, HiddenRuns};
use crate::util::repo_path;

/// The largest file that is searched for hidden characters. Git can only read a whole file, so it
/// must fit in memory.
pub const MAX_SCANNED_BYTES: u64 = 1 << 30;

/// An agent reads such a file as text, whatever is in it.
const TEXT_EXTENSIONS: [&str; 16] = [
    "md", "mdc", "mdx", "markdown", "txt", "rst", "json", "yaml", "yml", "toml", "xml", "html",
    "sh", "py", "js", "ts",
];

/// In binary data, this many bytes of valid UTF-8 in a row are not an accident.
const SHORTEST_PASSAGE: usize = 64;

pub enum Content<'a> {
    Text(Cow<'a, str>),
    /// An image, a font, an archive or the like, known by its first bytes.
    Media,
    /// Any other binary data.
    Data,
}

impl<'a> Content<'a> {
    pub fn of(path: &str, bytes: &'a [u8]) -> Self {
        if let Some(text) = as_real_utf16(bytes) {
            return Self::Text(text);
        }
        let has_text_extension = TEXT_EXTENSIONS.contains(&&*repo_path::extension(path));
        if has_text_extension || (!is_named_as_media(path, bytes) && is_mostly_text(bytes)) {
            Self::Text(as_utf8(bytes))
        } else if media_type(bytes).is_some() {
            Self::Media
        } else {
            Self::Data
        }
    }

    /// Empty for a binary file.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Media | Self::Data => "",
        }
    }
}

/// All the text that an agent could find in a file, even in a binary one.
pub fn readable<'a>(path: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    if let Some(text) = as_real_utf16(bytes) {
        // Some readers ignore the byte order mark, so what they would find is appended.
        let mut text = text.into_owned();
        for chunk in bytes.utf8_chunks() {
            for passage in chunk.valid().split('\0') {
                if passage.len() >= SHORTEST_PASSAGE {
                    text.push('\n');
                    text.push_str(passage);
                }
            }
        }
        return Cow::Owned(text);
    }
    match Content::of(path, bytes) {
        Content::Text(text) => text,
        Content::Media if is_named_as_media(path, bytes) => Cow::Borrowed(""),
        Content::Media | Content::Data => Cow::Owned(text_in_binary(bytes)),
    }
}

/// The long stretches of valid UTF-8. Every line ending is kept, so that line numbers stay right.
fn text_in_binary(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().len() >= SHORTEST_PASSAGE {
            text.push_str(chunk.valid());
        } else {
            text.extend(chunk.valid().matches('\n'));
        }
    }
    text
}

fn media_type(bytes: &[u8]) -> Option<infer::Type> {
    infer::get(bytes).filter(|known| known.matcher_type() != infer::MatcherType::Text)
}

/// Whether the file's extension, its first bytes and a NUL byte all agree that it is media.
fn is_named_as_media(path: &str, bytes: &[u8]) -> bool {
    let Some(media) = media_type(bytes) else {
        return false;
    };
    let extension = repo_path::extension(path);
    let extension_fits =
        media.extension() == extension || media.mime_type().ends_with(&format!("/{extension}"));
    extension_fits && bytes.contains(&0)
}

/// Drops any byte order mark.
fn as_utf8(bytes: &[u8]) -> Cow<'_, str> {
    let mark = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    String::from_utf8_lossy(&bytes[mark..])
}

fn as_real_utf16(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let text = as_utf16(bytes)?;
    if has_false_mark(bytes) {
        None
    } else {
        Some(text)
    }
}

/// `None` unless the bytes start with a UTF-16 byte order mark.
fn as_utf16(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8)?;
    Some(encoding.decode_without_bom_handling(&bytes[mark..]).0)
}

/// Whether what follows a UTF-16 byte order mark is really UTF-8. Read as UTF-8, real UTF-16 is
/// full of control characters.
fn has_false_mark(bytes: &[u8]) -> bool {
    is_mostly_text(&bytes[2..])
}

/// Whether fewer than one byte in ten is a control character or invalid UTF-8.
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
