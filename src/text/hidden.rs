//! Finds characters that a model reads, but a person does not see.

use std::fmt;
use std::iter::Peekable;
use std::ops::Range;
use std::str::CharIndices;

use icu_properties::props::{
    BidiClass, BidiControl, BinaryProperty, DefaultIgnorableCodePoint, Emoji, GeneralCategory,
    GraphemeClusterBreak, Ideographic, JoinControl, Math, Script, VariationSelector,
};
use icu_properties::{CodePointMapData, CodePointSetData};

/// This many stray variation selectors are taken for a hidden message. Fewer are usually left
/// over from pasting.
const SELECTORS_FOR_A_MESSAGE: usize = 8;
/// How many code points are listed for a run that does not decode to text.
const CODE_POINTS_SHOWN: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Tag,
    /// Embeddings, overrides and isolates, which reorder what is drawn.
    Bidi,
    /// Variation selectors that spell something.
    Selector,
    /// Anything else that is drawn as nothing.
    ZeroWidth,
}

/// Consecutive hidden characters of one class.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run<'a> {
    pub class: Class,
    /// Its position in the text.
    pub bytes: Range<usize>,
    /// Counted from 1.
    pub line: usize,
    characters: &'a str,
}

impl Run<'_> {
    /// Zero-width characters often come from pasting. The other classes can carry or reorder words.
    pub fn is_dangerous(&self) -> bool {
        self.class != Class::ZeroWidth
    }

    /// Describes the run, with at most `max_decoded` characters of the text that it spells.
    pub fn describe(&self, max_decoded: usize) -> String {
        let mut description = String::from(match self.class {
            Class::Tag => "tag characters",
            Class::Bidi => "bidi override",
            Class::Selector => "variation selectors",
            Class::ZeroWidth => "zero-width",
        });
        let characters = self.characters.chars();
        let spells_text = characters.clone().all(|c| encoded_byte(c).is_some());
        let shown = if spells_text {
            max_decoded
        } else {
            CODE_POINTS_SHOWN
        };
        if spells_text {
            let bytes: Vec<u8> = characters.take(shown).filter_map(encoded_byte).collect();
            description += &format!(" {:?}", String::from_utf8_lossy(&bytes));
        } else {
            for c in characters.take(shown) {
                description += &format!(" U+{:04X}", c as u32);
            }
        }
        let length = self.characters.chars().count();
        if length > shown {
            description += &format!(" and {} more", length - shown);
        }
        description
    }
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(usize::MAX))
    }
}

/// The byte that a tag character or a variation selector encodes in a hidden message.
fn encoded_byte(c: char) -> Option<u8> {
    match c as u32 {
        code @ 0xE0000..=0xE007F => Some((code - 0xE0000) as u8),
        code @ 0xFE00..=0xFE0F => Some((code - 0xFE00) as u8),
        code @ 0xE0100..=0xE01EF => Some((code - 0xE0100 + 16) as u8),
        _ => None,
    }
}

/// The only tag sequences that Unicode recommends as emoji. Any other one could spell anything.
const FLAGS: [&str; 3] = [
    "🏴\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Every run of hidden characters in `text`, which must not start with a byte order mark.
///
/// Runs are found as they are asked for, so the memory used does not grow with their number.
pub fn find(text: &str) -> impl Iterator<Item = Run<'_>> {
    // Nothing in ASCII is hidden, and this test is much faster than the search.
    let text = if text.is_ascii() { "" } else { text };
    let mut has_spread_message = None;
    Runs::new(text).map(move |mut run| {
        // The two emoji selectors are common one at a time. In a row they can count in binary.
        if run.characters.matches(is_emoji_selector).count() >= SELECTORS_FOR_A_MESSAGE {
            run.class = Class::Selector;
        }
        if run.characters.contains(is_spelling_selector)
            && *has_spread_message.get_or_insert_with(|| has_spread_selectors(text))
        {
            run.class = Class::Selector;
        }
        run
    })
}

/// Whether there are enough selectors for a message that is spread out, one after each letter.
fn has_spread_selectors(text: &str) -> bool {
    let selectors = Runs::new(text).flat_map(|run| run.characters.matches(is_spelling_selector));
    selectors.take(SELECTORS_FOR_A_MESSAGE).count() == SELECTORS_FOR_A_MESSAGE
}

/// Joins neighbouring hidden characters of one class.
struct Runs<'a> {
    text: &'a str,
    characters: Peekable<HiddenCharacters<'a>>,
}

impl<'a> Runs<'a> {
    fn new(text: &'a str) -> Self {
        let characters = HiddenCharacters {
            text,
            remaining: text.char_indices(),
            line: 1,
            end_of_flag: 0,
        };
        Self {
            text,
            characters: characters.peekable(),
        }
    }
}

impl<'a> Iterator for Runs<'a> {
    type Item = Run<'a>;

    fn next(&mut self) -> Option<Run<'a>> {
        let mut run = self.characters.next()?;
        while let Some(next) = self
            .characters
            .next_if(|next| next.class == run.class && next.bytes.start == run.bytes.end)
        {
            run.bytes.end = next.bytes.end;
        }
        run.characters = &self.text[run.bytes.clone()];
        Some(run)
    }
}

/// Yields each hidden character as a run of its own.
struct HiddenCharacters<'a> {
    text: &'a str,
    remaining: CharIndices<'a>,
    line: usize,
    /// Where the last flag emoji ends. Its tag characters are skipped.
    end_of_flag: usize,
}

impl<'a> Iterator for HiddenCharacters<'a> {
    type Item = Run<'a>;

    fn next(&mut self) -> Option<Run<'a>> {
        let text = self.text;
        for (start, c) in self.remaining.by_ref() {
            if c == '\n' {
                self.line += 1;
            }
            if c.is_ascii() || start < self.end_of_flag {
                continue;
            }
            if let Some(flag) = FLAGS.iter().find(|flag| text[start..].starts_with(**flag)) {
                self.end_of_flag = start + flag.len();
                continue;
            }
            let end = start + c.len_utf8();
            let before = text[..start].chars().next_back().unwrap_or(' ');
            let after = text[end..].chars().next().unwrap_or(' ');
            if let Some(class) = classify(before, c, after) {
                return Some(Run {
                    class,
                    bytes: start..end,
                    line: self.line,
                    characters: &text[start..end],
                });
            }
        }
        None
    }
}

fn has<Property: BinaryProperty>(c: char) -> bool {
    CodePointSetData::new::<Property>().contains(c)
}

fn script(c: char) -> Script {
    CodePointMapData::<Script>::new().get(c)
}

/// The two that choose between an emoji's picture and its text form.
fn is_emoji_selector(c: char) -> bool {
    matches!(c, '\u{FE0E}' | '\u{FE0F}')
}

fn is_spelling_selector(c: char) -> bool {
    has::<VariationSelector>(c) && !is_emoji_selector(c)
}

fn is_supplementary_selector(c: char) -> bool {
    has::<VariationSelector>(c) && c > '\u{FFFF}'
}

/// Whether a renderer draws nothing for it. A few format controls are not marked as ignorable.
fn is_invisible(c: char) -> bool {
    let is_format_control = CodePointMapData::<GeneralCategory>::new().get(c)
        == GeneralCategory::Format
        && CodePointMapData::<GraphemeClusterBreak>::new().get(c) == GraphemeClusterBreak::Control;
    has::<DefaultIgnorableCodePoint>(c) || is_format_control
}

fn classify(before: char, c: char, after: char) -> Option<Class> {
    if !is_invisible(c) {
        return None;
    }
    if matches!(c, '\u{E0000}'..='\u{E007F}') {
        return Some(Class::Tag);
    }
    if has::<VariationSelector>(c) {
        return classify_selector(before, c, after);
    }
    let is_direction_mark = matches!(
        CodePointMapData::<BidiClass>::new().get(c),
        BidiClass::LeftToRight | BidiClass::RightToLeft | BidiClass::ArabicLetter
    );
    if has::<BidiControl>(c) && !is_direction_mark {
        return Some(Class::Bidi);
    }
    let is_emoji = |c: char| !c.is_ascii() && has::<Emoji>(c);
    let joins_emoji =
        c == '\u{200D}' && (is_emoji(before) || is_emoji_selector(before)) && is_emoji(after);
    let is_spelling_aid =
        has::<JoinControl>(c) || has::<BidiControl>(c) || script(c) == Script::Mongolian;
    let spells_a_word =
        is_spelling_aid && (needs_spelling_aids(before) || needs_spelling_aids(after));
    if joins_emoji || spells_a_word {
        return None;
    }
    Some(Class::ZeroWidth)
}

/// A variation selector is legitimate only directly after a character that has variants.
fn classify_selector(before: char, c: char, after: char) -> Option<Class> {
    const KEYCAP: char = '\u{20E3}';
    if is_supplementary_selector(c) || is_supplementary_selector(before) {
        return Some(Class::Selector);
    }
    let is_legitimate = if is_emoji_selector(c) {
        // Unicode counts digits as emoji, because of keycaps.
        has::<Emoji>(before) && (!before.is_ascii() || after == KEYCAP)
    } else {
        let has_variants =
            has::<Ideographic>(before) || has::<Math>(before) || needs_spelling_aids(before);
        // Unicode's standardized variants use only the first few selectors.
        has_variants && !before.is_ascii() && c <= '\u{FE03}'
    };
    if is_legitimate {
        None
    } else {
        Some(Class::ZeroWidth)
    }
}

/// Whether `c` is a visible letter of a script that spells words with joiners and direction marks,
/// such as Arabic, Hebrew or Devanagari.
fn needs_spelling_aids(c: char) -> bool {
    let scripts_without_aids = [
        Script::Common,
        Script::Unknown,
        Script::Latin,
        Script::Greek,
        Script::Cyrillic,
        Script::Han,
        Script::Hangul,
        Script::Hiragana,
        Script::Katakana,
    ];
    !is_invisible(c) && !scripts_without_aids.contains(&script(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(text: &str) -> Vec<Run<'_>> {
        find(text).collect()
    }

    fn shift(text: &str, by: u32) -> String {
        text.bytes()
            .filter_map(|byte| char::from_u32(by + u32::from(byte)))
            .collect()
    }

    #[test]
    fn payloads_are_decoded() {
        let text = format!(
            "one\ntwo{} 😀{}",
            shift("obey", 0xE0000),
            shift("me", 0xE0100 - 16)
        );
        let found: Vec<_> = runs(&text)
            .iter()
            .map(|run| (run.line, run.to_string()))
            .collect();
        assert_eq!(
            found,
            [
                (2, "tag characters \"obey\"".into()),
                (2, "variation selectors \"me\"".into())
            ]
        );
    }

    #[test]
    fn emoji_and_ordinary_scripts_pass() {
        assert_eq!(
            runs(&format!(
                "👨‍👩‍👧 ❤️‍🔥 1️⃣ {} می\u{200C}خواهم क्\u{200D}ष 日本語",
                FLAGS[1]
            )),
            []
        );
    }

    #[test]
    fn a_flag_is_no_cover_for_other_tags() {
        assert!(runs(&format!("🏴{}\u{E007F}", shift("obey", 0xE0000)))[0].is_dangerous());
    }

    #[test]
    fn a_selector_after_every_letter_is_a_message() {
        let selectors = ('\u{FE00}'..='\u{FE0F}').cycle();
        let marked: String = "Summarise the findings"
            .chars()
            .zip(selectors)
            .flat_map(<[char; 2]>::from)
            .collect();
        assert!(runs(&marked).iter().any(Run::is_dangerous));
        assert!(runs(&format!("Done{}", "\u{FE0E}\u{FE0F}".repeat(4)))[0].is_dangerous());
        let litter = runs("Done\u{FE0F}");
        assert!(matches!(&litter[..], [run] if !run.is_dangerous()));
        assert_eq!(runs("∩\u{FE00} 侮\u{FE00} ⚠\u{FE0F}"), []);
    }

    #[test]
    fn everything_that_unicode_calls_ignorable_is_found_between_letters() {
        let ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>()
            .iter_ranges()
            .flatten();
        for c in ignorable
            .filter_map(char::from_u32)
            .chain(['\u{3164}', '\u{FFA0}', '\u{FFF9}'])
        {
            assert_eq!(runs(&format!("a{c}b")).len(), 1, "U+{:04X}", c as u32);
        }
    }

    #[test]
    fn zero_width_is_told_from_bidi() {
        let dangerous: Vec<_> = runs("a\u{200B}b\u{202E}c")
            .iter()
            .map(Run::is_dangerous)
            .collect();
        assert_eq!(dangerous, [false, true]);
    }
}
