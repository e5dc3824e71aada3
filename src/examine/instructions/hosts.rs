//! The hosts that a text names.

use std::net::IpAddr;

/// The host of each URL in lower case, with the offset of its `://`.
pub fn in_urls(text: &str) -> impl Iterator<Item = (String, usize)> {
    text.match_indices("://").filter_map(|(at, _)| {
        let rest = &text[at + 3..];
        let is_in_authority = |c: char| c.is_alphanumeric() || "-._~%:@+=${}".contains(c);
        let authority = &rest[..rest.find(|c| !is_in_authority(c)).unwrap_or(rest.len())];
        let after_credentials = authority.rsplit('@').next()?;
        let before_port = after_credentials.split([':', '$', '{', '}']).next()?;
        let host = before_port.trim_matches(['.', '_']);
        if !host.contains('.') && host != "localhost" {
            return None;
        }
        Some((host.to_lowercase(), at))
    })
}

pub fn is_local(host: &str) -> bool {
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// Whether `text` has URLs, and all lead to this machine.
pub fn are_all_local(text: &str) -> bool {
    let urls = text.matches("://").count();
    urls > 0 && in_urls(text).filter(|(host, _)| is_local(host)).count() == urls
}

/// The ASCII name that `host` could be taken for, if it is not that name.
pub fn imitated_by(host: &str) -> Option<String> {
    // A host that is not valid IDNA is judged as far as it could be decoded.
    let shown = if host.contains("xn--") {
        idna::domain_to_unicode(host).0
    } else {
        host.to_owned()
    };
    if shown.is_ascii() {
        return None;
    }
    let mut imitated = String::new();
    for c in shown.chars() {
        if c.is_ascii() {
            imitated.push(c);
        } else {
            imitated.extend(unicode_security::skeleton(&c.to_string()));
        }
    }
    if imitated.is_ascii() {
        Some(imitated)
    } else {
        None
    }
}

/// Words such as `example.com` that mix ASCII with other letters, each with its offset.
pub fn mixed_names(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut end = 0;
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '.' || c == '-';
    text.split_inclusive(move |c| !is_in_a_name(c))
        .map(move |piece| {
            let start = end;
            end += piece.len();
            (
                piece.trim_end_matches(|c: char| !c.is_alphanumeric()),
                start,
            )
        })
        .filter(|(word, _)| is_mixed_name(word))
}

fn is_mixed_name(word: &str) -> bool {
    let Some((name, top_level)) = word.rsplit_once('.') else {
        return false;
    };
    let is_mixed = !word.is_ascii() && word.contains(|c: char| c.is_ascii_alphabetic());
    is_mixed
        && name.chars().count() > 2
        && top_level.len() >= 2
        && top_level.chars().all(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_what_follows_the_credentials() {
        let text = "<https://localhost:pw@In.Example.test:8/x>, http://$HOST/a and http://127.0.0.1.example.test.";
        let hosts: Vec<_> = in_urls(text).map(|(host, _)| host).collect();
        assert_eq!(hosts, ["in.example.test", "127.0.0.1.example.test"]);
        assert!(are_all_local("http://localhost:80/ http://127.0.0.1"));
        assert!(!are_all_local("http://localhost:80/ http://$HOST"));
    }

    #[test]
    fn only_a_name_that_passes_for_ascii_is_a_look_alike() {
        let cyrillic = "d\u{43e}cs.example.test";
        assert_eq!(imitated_by(cyrillic).as_deref(), Some("docs.example.test"));
        assert_eq!(
            imitated_by(&idna::domain_to_ascii(cyrillic).unwrap()).as_deref(),
            Some("docs.example.test")
        );
        assert_eq!(imitated_by("münchen.example.test"), None);
        assert_eq!(imitated_by("пример.example.test"), None);
    }
}
