//! Bytes to text, and foreign text made safe to show.

pub mod front_matter;
pub mod hidden;
pub mod yaml;

use std::borrow::Cow;

/// UTF-8, or UTF-16 behind its byte order mark. The mark is dropped; bad bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Git's rule, a NUL in the first 8,000 bytes, less the UTF-16 that [`decode`] reads.
pub fn is_binary(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_none()
        && bytes.iter().take(8000).any(|&byte| byte == 0)
}

/// One line that a terminal draws and does not obey: controls and hidden characters are spelled out.
pub fn visible(text: &str) -> Cow<'_, str> {
    match visible_with_tabs(text) {
        shown if shown.contains('\t') => shown.replace('\t', "    ").into(),
        shown => shown,
    }
}

/// [`visible`] for a patch, in which a tab must stay a tab.
pub fn visible_with_tabs(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut rest = 0;
    let plain = |shown: &mut String, text: &str| {
        for c in text.chars() {
            match c {
                '\t' => shown.push(c),
                '\0'..='\x1f' => shown.extend(char::from_u32(0x2400 + c as u32)),
                '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                    shown.push_str(&format!("⟦U+{:04X}⟧", c as u32))
                }
                _ => shown.push(c),
            }
        }
    };
    for run in hidden::find(text) {
        plain(&mut shown, &text[rest..run.bytes.start]);
        plain(&mut shown, &format!("⟦{run}⟧"));
        rest = run.bytes.end;
    }
    plain(&mut shown, &text[rest..]);
    shown.into()
}

/// A Markdown code span that holds `text` as text: no markup, link, mention or HTML takes effect.
pub fn markdown_code(text: &str) -> String {
    let text = visible(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = (
        "`".repeat(longest + 1),
        if longest > 0 || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// Pretty JSON in ASCII alone, so that nothing in it can act on a terminal or hide from its reader.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut ascii = String::new();
    for c in serde_json::to_string_pretty(value)
        .unwrap_or_default()
        .chars()
    {
        match c {
            '\0'..='~' => ascii.push(c),
            _ => ascii.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            ),
        }
    }
    ascii
}

/// Replaces the `user:password@` of every URL in `text`.
pub fn redact(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split(char::is_whitespace).next().unwrap_or_default();
        match word.rfind('@').filter(|&at| {
            !word[..at].contains('/') || word[..at].split('/').next().is_some_and(has_password)
        }) {
            Some(at) => clean.extend(["://***", &part[at..]]),
            None => clean.extend(["://", part]),
        }
    }
    clean
}

/// `user:secret`, as opposed to `host:port`.
fn has_password(authority: &str) -> bool {
    authority
        .split_once(':')
        .is_some_and(|(_, after)| after.parse::<u16>().is_err())
}

/// `1 commit`, `2 commits`.
/// Text with its CRLF line ends as LF. Anything else is left as it is.
pub fn with_lf(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !bytes.contains(&b'\r') || is_binary(bytes) {
        return Cow::Borrowed(bytes);
    }
    Cow::Owned(gix::bstr::ByteSlice::replace(bytes, "\r\n", "\n"))
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// The UTC day of a commit time.
pub fn date(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or_else(
        |_| "no date".into(),
        |time| time.strftime("%Y-%m-%d").to_string(),
    )
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// `3d`, `5mo`: how long before `now`, in the largest unit that fits.
pub fn age(seconds: i64, now: i64) -> String {
    const DAY: i64 = 86_400;
    match now.saturating_sub(seconds) {
        ..-300 => "future".into(),
        past @ ..3600 => format!("{}m", past.max(0) / 60),
        past @ ..DAY => format!("{}h", past / 3600),
        past if past < 60 * DAY => format!("{}d", past / DAY),
        past if past < 730 * DAY => format!("{}mo", past / (30 * DAY)),
        past => format!("{}y", past / (365 * DAY)),
    }
}

/// The candidate most like `name`.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates
        .into_iter()
        .map(|other| (strsim::normalized_levenshtein(name, other), other));
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))
        .map(|(_, other)| other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(visible("a\x1b[2Jb\r\u{9b}c"), "a␛[2Jb␍⟦U+009B⟧c");
        assert_eq!(visible("é 👩‍💻"), "é 👩‍💻");
    }

    #[test]
    fn a_code_span_outlasts_the_backticks_inside_it() {
        assert_eq!(markdown_code("a `` @b\n<c>"), "``` a `` @b␊<c> ```");
    }

    #[test]
    fn credentials_leave_urls() {
        assert_eq!(
            redact("at 'https://me:pw@h/x' and https://token@h"),
            "at 'https://***@h/x' and https://***@h"
        );
        assert_eq!(redact("https://me:p/w@h/x"), "https://***@h/x");
        assert_eq!(redact("https://h:8443/x@v1"), "https://h:8443/x@v1");
    }
}
