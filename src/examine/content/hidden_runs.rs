//! Searches a whole file for hidden characters, whatever its encoding or type.

use sha2::{Digest, Sha256};

use super::{Content, SHORTEST_PASSAGE, as_utf16, has_false_mark, is_named_as_media};
use crate::text::hidden;
use crate::text::hidden::{Class, Run};

/// How many dangerous runs are kept for one file, and how many others. The rest are only counted.
const MAX_KEPT: usize = 10_000;
/// How many characters of a hidden message are decoded. The diff shows all of it.
const MAX_DECODED: usize = 1000;
/// How many bytes on each side of a run are used to identify its line.
const CONTEXT: usize = 200;

/// The size of one tag character in UTF-8.
const TAG_BYTES: usize = 4;
/// In binary data, this many tag characters plus one for each MiB are deliberate. Random bytes
/// make about one in 32 MiB.
const TAGS_BEYOND_CHANCE: usize = 16;

pub struct HiddenRun {
    pub is_dangerous: bool,
    /// Counted from 1.
    pub line: usize,
    /// For example `tag characters "obey"`.
    pub description: String,
    /// A digest of the run and the text around it, to recognise it in another version of the file.
    pub fingerprint: [u8; 32],
}

/// The hidden characters of one file. All of the file is searched, but the result is bounded.
#[derive(Default)]
pub struct HiddenRuns {
    /// In the order of the file.
    pub runs: Vec<HiddenRun>,
    dangerous_count: usize,
    harmless_count: usize,
}

impl HiddenRuns {
    pub fn in_file(path: &str, bytes: &[u8]) -> Self {
        let mut found = Self::default();
        match Content::of(path, bytes) {
            Content::Text(text) => found.add_all(&text),
            Content::Media if is_named_as_media(path, bytes) => return found,
            Content::Media => {
                found.add_tags_in_binary(bytes, usize::MAX);
                return found;
            }
            Content::Data => {
                for passage in passages(bytes) {
                    found.add_all(passage);
                }
                found.add_tags_in_binary(bytes, SHORTEST_PASSAGE);
            }
        }
        // Some readers obey a UTF-16 byte order mark and some do not, so the other decoding is
        // searched too. It is gibberish, in which only tag characters mean anything.
        if let Some(utf16) = as_utf16(bytes) {
            if has_false_mark(bytes) {
                found.add_tags(&utf16);
            } else {
                for passage in passages(bytes) {
                    found.add_tags(passage);
                }
            }
        }
        found
    }

    /// How many runs the file has beyond those in [`Self::runs`].
    pub fn omitted(&self) -> usize {
        self.dangerous_count + self.harmless_count - self.runs.len()
    }

    fn add_all(&mut self, text: &str) {
        for run in hidden::find(text) {
            self.add(&run, text);
        }
    }

    fn add_tags(&mut self, text: &str) {
        for run in tag_runs(text) {
            self.add(&run, text);
        }
    }

    /// Searches the stretches of valid UTF-8 that are shorter than `shorter_than` bytes.
    fn add_tags_in_binary(&mut self, bytes: &[u8], shorter_than: usize) {
        let stretches = bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid())
            .filter(|text| (TAG_BYTES..shorter_than).contains(&text.len()));
        let count = stretches.clone().flat_map(tag_runs).count();
        let may_be_chance = count < TAGS_BEYOND_CHANCE + bytes.len() / (1 << 20);
        for text in stretches {
            for run in tag_runs(text) {
                // Chance never makes a whole word.
                let is_a_word = run.bytes.len() > 2 * TAG_BYTES;
                if is_a_word || !may_be_chance {
                    self.add(&run, text);
                }
            }
        }
    }

    fn add(&mut self, run: &Run<'_>, text: &str) {
        // Counted apart, so that a flood of harmless runs cannot crowd out a dangerous one.
        let count = if run.is_dangerous() {
            &mut self.dangerous_count
        } else {
            &mut self.harmless_count
        };
        *count += 1;
        if *count <= MAX_KEPT {
            self.runs.push(HiddenRun {
                is_dangerous: run.is_dangerous(),
                line: run.line,
                description: run.describe(MAX_DECODED),
                fingerprint: fingerprint(run, text),
            });
        }
    }
}

fn tag_runs(text: &str) -> impl Iterator<Item = Run<'_>> {
    hidden::find(text).filter(|run| run.class == Class::Tag)
}

/// The stretches of valid UTF-8 in binary data that are too long to be an accident.
fn passages(bytes: &[u8]) -> impl Iterator<Item = &str> {
    bytes
        .utf8_chunks()
        .map(|chunk| chunk.valid())
        .filter(|text| text.len() >= SHORTEST_PASSAGE)
}

fn fingerprint(run: &Run<'_>, text: &str) -> [u8; 32] {
    let start = text.floor_char_boundary(run.bytes.start.saturating_sub(CONTEXT));
    let end = text.ceil_char_boundary(run.bytes.end + CONTEXT);
    let before = text[start..run.bytes.start].rsplit('\n').next();
    let after = text[run.bytes.end..end].lines().next();

    let mut digest = Sha256::new();
    digest.update([u8::from(run.is_dangerous())]);
    digest.update(before.unwrap_or_default());
    digest.update(&text[run.bytes.clone()]);
    digest.update(after.unwrap_or_default());
    digest.finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_zero_width_characters_is_counted_and_hides_nothing_after_it() {
        let text = "a\u{200B}".repeat(MAX_KEPT + 500) + "\n\u{202E}";
        let found = HiddenRuns::in_file("a.md", text.as_bytes());
        assert_eq!(found.runs.len(), MAX_KEPT + 1);
        assert_eq!(found.omitted(), 500);
        let last = found.runs.last().unwrap();
        assert!(last.is_dangerous);
        assert_eq!(last.line, 2);
    }

    #[test]
    fn a_long_hidden_message_is_cut_short() {
        let text = "\u{E0061}".repeat(MAX_DECODED + 7);
        let found = HiddenRuns::in_file("a.md", text.as_bytes());
        let expected = format!("tag characters \"{}\" and 7 more", "a".repeat(MAX_DECODED));
        assert_eq!(found.runs[0].description, expected);
    }
}
