//! Makes text from a dependency safe to print in a terminal, in Markdown or in JSON.

use std::borrow::Cow;

use super::hidden;

/// Spells out control and hidden characters, so that a terminal shows them on one line and does
/// not act on them.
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
    let mut copied_to = 0;
    for run in hidden::find(text) {
        push_escaped(&mut shown, &text[copied_to..run.bytes.start]);
        push_escaped(&mut shown, &format!("⟦{run}⟧"));
        copied_to = run.bytes.end;
    }
    push_escaped(&mut shown, &text[copied_to..]);
    shown.into()
}

fn push_escaped(shown: &mut String, text: &str) {
    /// Unicode has a symbol for each ASCII control character, in the same order from here.
    const CONTROL_PICTURES: u32 = 0x2400;
    for c in text.chars() {
        match c {
            '\t' => shown.push(c),
            '\0'..='\x1f' => {
                let picture = char::from_u32(CONTROL_PICTURES + c as u32);
                shown.push(picture.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                shown.push_str(&format!("⟦U+{:04X}⟧", c as u32));
            }
            _ => shown.push(c),
        }
    }
}

/// A Markdown code span that holds `text` as text: no markup, link, mention or HTML takes effect.
pub fn markdown_code(text: &str) -> String {
    let text = visible(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let pad = if longest > 0 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// Pretty JSON in pure ASCII, so that nothing in it can act on a terminal or hide from a reader.
pub fn json(value: &impl serde::Serialize) -> String {
    // Serializing fails only for a map whose keys are not strings, and no output has one.
    let json = serde_json::to_string_pretty(value).unwrap_or_default();
    let mut ascii = String::new();
    for c in json.chars() {
        if c <= '~' {
            ascii.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            ascii += &format!("\\u{unit:04x}");
        }
    }
    ascii
}

/// Replaces the `user:password@` of every URL in `text`.
pub fn redact(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        clean += "://";
        match end_of_credentials(part) {
            Some(at) => clean += &format!("***{}", &part[at..]),
            None => clean += part,
        }
    }
    clean
}

/// The offset of the `@` after the credentials, in the text that follows a `://`.
fn end_of_credentials(text: &str) -> Option<usize> {
    let url = text.split(char::is_whitespace).next()?;
    let at = url.rfind('@')?;
    match url[..at].split_once('/') {
        // The `@` is in the path, unless that slash is part of a password.
        Some((authority, _)) if !has_password(authority) => None,
        _ => Some(at),
    }
}

/// `user:secret`, as opposed to `host:port`.
fn has_password(authority: &str) -> bool {
    authority
        .split_once(':')
        .is_some_and(|(_, after)| after.parse::<u16>().is_err())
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
