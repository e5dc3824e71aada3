//! From the path in a reference to a file of its repo.

use std::collections::BTreeSet;

use crate::formats::openprose::names::{EXTENSION, is_contract};
use crate::text;

/// The files that `path` may refer to, in the order in which they are tried.
pub fn candidates(path: &str) -> Vec<String> {
    if path.is_empty() {
        return vec![format!("index{EXTENSION}")];
    }
    if is_contract(path) {
        return vec![path.to_owned()];
    }
    vec![
        format!("{path}{EXTENSION}"),
        format!("{path}/index{EXTENSION}"),
        path.to_owned(),
    ]
}

/// How many broken references to one repo get a [`nearest`] contract. Each search reads every name
/// in the repo.
pub const MAX_SEARCHES: usize = 20;

/// The contract that `path` was most likely meant to be: one of the same name, else the closest
/// spelling.
pub fn nearest<'a>(path: &str, files: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let stems: Vec<_> = files.filter(|file| is_contract(file)).map(stem).collect();
    let moved = stems
        .iter()
        .copied()
        .filter(|other| other.rsplit('/').next() == stem(path).rsplit('/').next());
    text::nearest(stem(path), moved).or_else(|| text::nearest(stem(path), stems))
}

/// Whether `path` leads to one of a commit's `files`. If a directory on the way is a file, it may
/// be a symlink, and the path is assumed to exist.
pub fn exists(path: &str, files: &BTreeSet<String>) -> bool {
    let is_a_file = || candidates(path).iter().any(|file| files.contains(file));
    let is_behind_a_link = || {
        path.match_indices('/')
            .any(|(end, _)| files.contains(&path[..end]))
    };
    path.is_empty() || is_a_file() || is_behind_a_link()
}

/// The path by which a contract is referred to.
pub fn stem(file: &str) -> &str {
    let stem = file.strip_suffix(EXTENSION).unwrap_or(file);
    stem.strip_suffix("/index").unwrap_or(stem)
}
