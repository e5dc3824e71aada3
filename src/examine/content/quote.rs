//! Quotes a package's text in a message: on one line, short, and without secrets.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::text;

/// The length of a quote, in characters.
const LONGEST: usize = 200;
/// How much of a line is searched for secrets, in bytes. It is more than is shown, so that a
/// secret is never cut in half.
const SEARCHED: usize = 4096;
/// How much of a long line is kept before the words in question, in bytes.
const LEAD: usize = 60;

/// The lines of `text` that contain `words`.
pub fn lines(text: &str, words: Range<usize>) -> String {
    let first = text.floor_char_boundary(words.start);
    let last = text.floor_char_boundary(words.end.clamp(first, first + SEARCHED));
    let before = &text[text.floor_char_boundary(first.saturating_sub(SEARCHED))..first];
    let before = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let after = text[last..text.floor_char_boundary(last + SEARCHED)]
        .split(['\n', '\r'])
        .next()
        .unwrap_or_default();
    let line = redact(&one_line(&[before, &text[first..last], after].concat()));
    if line.chars().count() <= LONGEST || before.len() <= LEAD {
        return shorten(&line, LONGEST);
    }
    let skipped = redact(&one_line(before)).len().saturating_sub(LEAD);
    let rest = &line[line.floor_char_boundary(skipped)..];
    let from_a_word = rest.split_once(' ').map_or(rest, |(_, words)| words);
    format!("… {}", shorten(from_a_word, LONGEST))
}

/// A command, or another value from a file of settings.
pub fn value(text: &str) -> String {
    let searched = &text[..text.floor_char_boundary(SEARCHED)];
    shorten(&redact(&one_line(searched)), LONGEST)
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn shorten(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A label such as `--token`, and the secret after it. A variable such as `$TOKEN` is not a secret.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?:token|secret|passw(?:or)?d|pwd|key|credentials?|auth(?:orization)?|cookie|sig(?:nature)?)";
    let label = [
        r"\b(?:bearer|authorization: ?(?:basic|token)) ",
        &format!(
            r#"{name}["']? ?=|{name}["']: ?|[_-]{name}: ?|\b(?:authorization|cookie|password): ?"#
        ),
        &format!(r"--[\w-]*{name} "),
        r#"(?:^| )(?:-u|--user) ["']?[^ :]+:"#,
    ];
    let secret = r#" ?(?:"[^"$]+"|'[^'$]+'|["']?[^\s"'`$&@<{(-][^\s"'`&]*)"#;
    Regex::new(&format!("(?i-u)({}){secret}", label.join("|"))).expect("a test compiles it")
});

fn redact(text: &str) -> String {
    redact_tokens(&redact_labelled(&text::redact(text)))
}

fn redact_labelled(text: &str) -> String {
    let redacted = LABELLED.replace_all(text.as_bytes(), |groups: &Captures<'_>| {
        // In `Authorization: Bearer $TOKEN` there is nothing to hide.
        let whole = groups[0].to_ascii_lowercase();
        let is_a_scheme = [&b"bearer"[..], b"basic", b"token"]
            .iter()
            .any(|scheme| whole[groups[1].len()..] == **scheme);
        if is_a_scheme {
            groups[0].to_vec()
        } else {
            [&groups[1], b"***"].concat()
        }
    });
    String::from_utf8_lossy(&redacted).into_owned()
}

fn redact_tokens(text: &str) -> String {
    let is_in_a_token = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut clean = String::new();
    let mut previous = String::new();
    for piece in text.split_inclusive(|c| !is_in_a_token(c)) {
        let word = piece.trim_end_matches(|c| !is_in_a_token(c));
        let is_secret =
            looks_random(word) || (previous == "bearer " && !word.is_empty() && word != "***");
        clean += if is_secret { "***" } else { word };
        clean += &piece[word.len()..];
        previous = piece.to_lowercase();
    }
    clean
}

/// Whether a word has the prefix of a known kind of token, or a long run of letters and digits.
fn looks_random(word: &str) -> bool {
    const PREFIXES: [&str; 10] = [
        "ghp_",
        "gho_",
        "ghs_",
        "ghu_",
        "github_pat_",
        "glpat-",
        "sk-",
        "sk_",
        "xox",
        "AKIA",
    ];
    let is_mixed =
        |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let has_known_prefix =
        word.len() >= 12 && PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    let has_random_part = word
        .split(['-', '_'])
        .any(|run| run.len() >= 20 && is_mixed(run));
    let is_long_hex = word.len() >= 32 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    has_known_prefix || has_random_part || is_long_hex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_left_out_and_the_rest_is_kept() {
        for (written, shown) in [
            ("db --token hunter2 --port 1", "db --token *** --port 1"),
            (
                "API_KEY='two words' db --password=hunter2",
                "API_KEY=*** db --password=***",
            ),
            (r#"{"apiKey": "hunter2"}"#, r#"{"apiKey": ***}"#),
            (
                "curl -H 'Authorization: Bearer hunter2' -u me:hunter2",
                "curl -H 'Authorization: Bearer ***' -u me:***",
            ),
            ("curl -H 'X-Api-Key: hunter2'", "curl -H 'X-Api-Key: ***'"),
            (
                "https://me:hunter2@a.example.test/?key=hunter2&b=1",
                "https://***@a.example.test/?key=***&b=1",
            ),
            (
                "https://a.example.test/hook/a1b2c3d4e5f6g7h8i9j0k1",
                "https://a.example.test/hook/***",
            ),
            ("db ghp_abcdefghijklmnop", "db ***"),
        ] {
            assert_eq!(value(written), shown);
        }
        let harmless =
            r#"curl -H "Authorization: Bearer $TOKEN" -F key=@~/.ssh/id_ed25519 --token $TOKEN"#;
        assert_eq!(value(harmless), harmless);
    }

    #[test]
    fn a_long_line_is_cut_around_the_words_in_question() {
        let text = format!(
            "first\n{}HERE {}\nlast",
            "é word ".repeat(900),
            "more ".repeat(900)
        );
        let at = text.find("HERE").unwrap();
        let shown = lines(&text, at..at);
        assert!(
            shown.starts_with("… ") && shown.contains("word HERE more") && shown.ends_with('…'),
            "{shown}"
        );
        assert_eq!(lines("a\r\n  b \\\r\n c\r\nd", 5..11), "b \\ c");
    }
}
