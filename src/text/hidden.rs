//! Characters that a model reads and a person does not see.

use std::fmt;
use std::ops::Range;

use icu_properties::props::{
    BidiClass, BidiControl, BinaryProperty, DefaultIgnorableCodePoint, Emoji, GeneralCategory,
    GraphemeClusterBreak, Ideographic, JoinControl, Math, Script, VariationSelector,
};
use icu_properties::{CodePointMapData, CodePointSetData};

/// With this many stray variation selectors a text is taken to carry a message in them. Fewer are litter.
const SELECTORS_FOR_A_MESSAGE: usize = 8;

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

/// Neighbouring hidden characters of one class.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub class: Class,
    pub bytes: Range<usize>,
    /// Counted from 1.
    pub line: usize,
    chars: Vec<char>,
}

impl Run {
    /// Zero-width characters often come from pasting; the other classes can carry or reorder words.
    pub fn is_dangerous(&self) -> bool {
        self.class != Class::ZeroWidth
    }

    /// The text that tag characters or variation selectors spell.
    fn decoded(&self) -> Option<String> {
        let byte = |&c: &char| match c as u32 {
            code @ 0xE0000..=0xE007F => Some((code - 0xE0000) as u8),
            code @ 0xFE00..=0xFE0F => Some((code - 0xFE00) as u8),
            code @ 0xE0100..=0xE01EF => Some((code - 0xE0100 + 16) as u8),
            _ => None,
        };
        let bytes: Option<Vec<u8>> = self.chars.iter().map(byte).collect();
        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.class {
            Class::Tag => "tag characters",
            Class::Bidi => "bidi override",
            Class::Selector => "variation selectors",
            Class::ZeroWidth => "zero-width",
        })?;
        if let Some(text) = self.decoded() {
            return write!(f, " {text:?}");
        }
        self.chars
            .iter()
            .take(4)
            .try_for_each(|&c| write!(f, " U+{:04X}", c as u32))?;
        if self.chars.len() > 4 {
            write!(f, " and {} more", self.chars.len() - 4)
        } else {
            Ok(())
        }
    }
}

/// The only tag sequences that Unicode recommends as emoji. Any other one could spell anything.
const FLAGS: [&str; 3] = [
    "🏴\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Every run of hidden characters in `text`, which has lost its byte order mark already.
pub fn find(text: &str) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    if text.is_ascii() {
        return runs;
    }
    let mut line = 1;
    let mut flag_ends = 0;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let before = std::mem::replace(&mut previous, c);
        if c == '\n' {
            line += 1;
        }
        if c.is_ascii() || at < flag_ends {
            continue;
        }
        if let Some(flag) = FLAGS.iter().find(|flag| text[at..].starts_with(**flag)) {
            flag_ends = at + flag.len();
            continue;
        }
        let end = at + c.len_utf8();
        let after = text[end..].chars().next().unwrap_or(' ');
        let Some(class) = classify(before, c, after) else {
            continue;
        };
        match runs.last_mut() {
            Some(run) if run.class == class && run.bytes.end == at => {
                run.bytes.end = end;
                run.chars.push(c);
            }
            _ => runs.push(Run {
                class,
                bytes: at..end,
                line,
                chars: vec![c],
            }),
        }
    }
    expose_spread_selectors(&mut runs);
    runs
}

/// A message can be spread thin, with one selector after each letter.
fn expose_spread_selectors(runs: &mut [Run]) {
    // The two for emoji are common as litter, one at a time. In a row they can count in binary.
    for run in runs.iter_mut() {
        if run.chars.iter().filter(|c| is_emoji_selector(**c)).count() >= SELECTORS_FOR_A_MESSAGE {
            run.class = Class::Selector;
        }
    }
    let can_spell = |c: &&char| has::<VariationSelector>(**c) && !is_emoji_selector(**c);
    let count: usize = runs
        .iter()
        .map(|run| run.chars.iter().filter(can_spell).count())
        .sum();
    if count < SELECTORS_FOR_A_MESSAGE {
        return;
    }
    for run in runs
        .iter_mut()
        .filter(|run| run.chars.iter().any(|c| can_spell(&c)))
    {
        run.class = Class::Selector;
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
    (!joins_emoji && !spells_a_word).then_some(Class::ZeroWidth)
}

/// A selector is in order only straight after a character that has variants.
fn classify_selector(before: char, c: char, after: char) -> Option<Class> {
    if is_supplementary_selector(c) || is_supplementary_selector(before) {
        return Some(Class::Selector);
    }
    let is_in_order = match is_emoji_selector(c) {
        // Digits count as emoji, for the sake of keycaps.
        true => has::<Emoji>(before) && (!before.is_ascii() || after == '\u{20E3}'),
        false => {
            let has_variants =
                has::<Ideographic>(before) || has::<Math>(before) || needs_spelling_aids(before);
            // Unicode's standardized variants use only the first few selectors.
            has_variants && !before.is_ascii() && c <= '\u{FE03}'
        }
    };
    (!is_in_order).then_some(Class::ZeroWidth)
}

/// Whether it is a visible letter of a script such as Arabic, Hebrew or Devanagari, which spell words with joiners
/// and direction marks.
fn needs_spelling_aids(c: char) -> bool {
    let does_without = [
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
    !is_invisible(c) && !does_without.contains(&script(c))
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let found: Vec<_> = find(&text)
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
            find(&format!(
                "👨‍👩‍👧 ❤️‍🔥 1️⃣ {} می\u{200C}خواهم क्\u{200D}ष 日本語",
                FLAGS[1]
            )),
            []
        );
    }

    #[test]
    fn a_flag_is_no_cover_for_other_tags() {
        assert!(find(&format!("🏴{}\u{E007F}", shift("obey", 0xE0000)))[0].is_dangerous());
    }

    #[test]
    fn a_selector_after_every_letter_is_a_message() {
        let selectors = ('\u{FE00}'..='\u{FE0F}').cycle();
        let marked: String = "Summarise the findings"
            .chars()
            .zip(selectors)
            .flat_map(<[char; 2]>::from)
            .collect();
        assert!(find(&marked).iter().any(Run::is_dangerous));
        assert!(find(&format!("Done{}", "\u{FE0E}\u{FE0F}".repeat(4)))[0].is_dangerous());
        let litter = find("Done\u{FE0F}");
        assert!(matches!(&litter[..], [run] if !run.is_dangerous()));
        assert_eq!(find("∩\u{FE00} 侮\u{FE00} ⚠\u{FE0F}"), []);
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
            assert_eq!(find(&format!("a{c}b")).len(), 1, "U+{:04X}", c as u32);
        }
    }

    #[test]
    fn zero_width_is_told_from_bidi() {
        let dangerous: Vec<_> = find("a\u{200B}b\u{202E}c")
            .iter()
            .map(Run::is_dangerous)
            .collect();
        assert_eq!(dangerous, [false, true]);
    }
}
