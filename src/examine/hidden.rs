//! Characters that a model reads and a person does not see.

use std::{fmt, ops::Range};

use unicode_properties::UnicodeEmoji;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Tag,
    Bidi,
    Selector,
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
        self.chars.iter().take(4).try_for_each(|&c| write!(f, " U+{:04X}", c as u32))?;
        if self.chars.len() > 4 { write!(f, " and {} more", self.chars.len() - 4) } else { Ok(()) }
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
    let (mut line, mut skip_to, mut before) = (1, 0, ' ');
    for (at, c) in text.char_indices() {
        let previous = std::mem::replace(&mut before, c);
        line += usize::from(c == '\n');
        if c.is_ascii() || at < skip_to {
            continue;
        }
        if let Some(flag) = FLAGS.iter().find(|flag| text[at..].starts_with(**flag)) {
            skip_to = at + flag.len();
            continue;
        }
        let end = at + c.len_utf8();
        let Some(class) = classify(previous, c, text[end..].chars().next().unwrap_or(' ')) else { continue };
        match runs.last_mut() {
            Some(run) if run.class == class && run.bytes.end == at => {
                run.bytes.end = end;
                run.chars.push(c);
            }
            _ => runs.push(Run { class, bytes: at..end, line, chars: vec![c] }),
        }
    }
    runs
}

fn classify(previous: char, c: char, next: char) -> Option<Class> {
    let emoji = |c: char| !c.is_ascii() && c.is_emoji_char();
    // Arabic, Syriac, the Indic scripts, Myanmar, Khmer and Mongolian spell words with joiners and marks.
    let joins = |c: char| matches!(c, '\u{590}'..='\u{109F}' | '\u{1780}'..='\u{18AF}' | '\u{FB1D}'..='\u{FDFF}');
    let supplementary = |c: char| matches!(c, '\u{E0100}'..='\u{E01EF}');
    match c {
        '\u{E0000}'..='\u{E007F}' => Some(Class::Tag),
        '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => Some(Class::Bidi),
        _ if supplementary(c) => Some(Class::Selector),
        '\u{FE00}'..='\u{FE0F}' if supplementary(previous) => Some(Class::Selector),
        '\u{FE00}'..='\u{FE0F}' if matches!(previous, '\u{FE00}'..='\u{FE0F}') => Some(Class::ZeroWidth),
        '\u{200D}' if (emoji(previous) || previous == '\u{FE0F}') && emoji(next) => None,
        '\u{200C}'..='\u{200F}' | '\u{61C}' | '\u{180E}' if joins(previous) || joins(next) => None,
        '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{206A}'..='\u{206F}' | '\u{FFF9}'..='\u{FFFB}' => {
            Some(Class::ZeroWidth)
        }
        '\u{AD}' | '\u{61C}' | '\u{180E}' | '\u{FEFF}' => Some(Class::ZeroWidth),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shift(text: &str, by: u32) -> String {
        text.bytes().filter_map(|byte| char::from_u32(by + u32::from(byte))).collect()
    }

    #[test]
    fn payloads_are_decoded() {
        let text = format!("one\ntwo{} 😀{}", shift("obey", 0xE0000), shift("me", 0xE0100 - 16));
        let found: Vec<_> = find(&text).iter().map(|run| (run.line, run.to_string())).collect();
        assert_eq!(found, [(2, "tag characters \"obey\"".into()), (2, "variation selectors \"me\"".into())]);
    }

    #[test]
    fn emoji_and_ordinary_scripts_pass() {
        assert_eq!(find(&format!("👨‍👩‍👧 ❤️‍🔥 1️⃣ {} می\u{200C}خواهم क्\u{200D}ष 日本語", FLAGS[1])), []);
    }

    #[test]
    fn a_flag_is_no_cover_for_other_tags() {
        assert!(find(&format!("🏴{}\u{E007F}", shift("obey", 0xE0000)))[0].is_dangerous());
    }

    #[test]
    fn zero_width_is_told_from_bidi() {
        let dangerous: Vec<_> = find("a\u{200B}b\u{202E}c").iter().map(Run::is_dangerous).collect();
        assert_eq!(dangerous, [false, true]);
    }
}
