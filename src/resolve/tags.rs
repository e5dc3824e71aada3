//! Which tag follows which.

use semver::Version;

use crate::git::Store;
use crate::model::{CommitId, RepoId};
use crate::project::Query;
use crate::util::error::Result;

pub type Tag = (String, CommitId);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tags(pub RepoId);

impl Query for Tags {
    type Output = Vec<Tag>;

    fn run(&self, store: &Store) -> Result<Vec<Tag>> {
        store.tags(&self.0)
    }
}

/// A whole version. Its numbers may have leading zeros, as those of a date do.
pub fn parse_version(written: &str) -> Option<Version> {
    let (core, suffix) = written.split_at(written.find(['-', '+']).unwrap_or(written.len()));
    let mut numbers = Vec::new();
    for digits in core.split('.') {
        numbers.push(digits.parse::<u64>().ok()?.to_string());
    }
    Version::parse(&(numbers.join(".") + suffix)).ok()
}

/// A tag's series and version: `kit-v1.2.0` gives `kit-v`. A short `v1.2` counts as `1.2.0`.
pub fn split_tag(tag: &str) -> Option<(&str, Version)> {
    let starts = tag.char_indices().filter(|&(at, c)| {
        c.is_ascii_digit() && !tag[..at].ends_with(|c: char| c.is_ascii_digit() || c == '.')
    });
    starts.into_iter().find_map(|(at, _)| {
        let parsed = ["", ".0", ".0.0"]
            .iter()
            .find_map(|zeros| parse_version(&format!("{}{zeros}", &tag[at..])));
        Some((&tag[..at], parsed?))
    })
}

/// The highest tag above `current` that is spelled like it. A prerelease is offered only to a prerelease.
pub fn newest_after<'t>(tags: &'t [Tag], current: &str) -> Option<&'t Tag> {
    let (series, now) = split_tag(current)?;
    let parts = |tag: &str| {
        tag[series.len()..]
            .split(['-', '+'])
            .next()
            .map(|core| core.split('.').count())
    };
    let later = tags.iter().filter_map(|tag| {
        let (_, version) = split_tag(&tag.0)
            .filter(|(other, _)| *other == series && parts(&tag.0) == parts(current))?;
        (version.cmp_precedence(&now).is_gt() && (version.pre.is_empty() || !now.pre.is_empty()))
            .then_some((version, tag))
    });
    later.max().map(|(_, tag)| tag)
}

/// The tags that `last` follows and that follow `first`, highest first.
pub fn leading_up_to<'t>(tags: &'t [Tag], last: &str, first: Option<&str>) -> Vec<&'t Tag> {
    let follows =
        |tag: &Tag, earlier: &str| newest_after(std::slice::from_ref(tag), earlier).is_some();
    let is_a_prerelease =
        |tag: &str| split_tag(tag).is_some_and(|(_, version)| !version.pre.is_empty());
    let Some(last) = tags.iter().find(|(tag, _)| tag == last) else {
        return Vec::new();
    };
    let is_between = |tag: &&Tag| {
        let is_as_stable = !is_a_prerelease(&tag.0) || is_a_prerelease(&last.0);
        follows(last, &tag.0) && is_as_stable && first.is_none_or(|first| follows(tag, first))
    };
    let mut between: Vec<_> = tags.iter().filter(is_between).collect();
    between.sort_by_key(|(tag, _)| std::cmp::Reverse(split_tag(tag).map(|(_, version)| version)));
    between
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(names: &str) -> Vec<Tag> {
        names
            .split(' ')
            .map(|name| (name.to_owned(), CommitId::parse("abcdef0").unwrap()))
            .collect()
    }

    #[test]
    fn a_tag_is_followed_by_tags_that_are_spelled_like_it() {
        let tags = tags("v1 v2 v1.9.0 v1.10.0 v2.0.0-rc.1 k8s-v1.0.0 k8s-v3.0.0 stable");
        for (current, newest) in [
            ("v1.9.0", Some("v1.10.0")),
            ("v1.10.0", None),
            ("v1", Some("v2")),
            ("v2.0.0-beta", Some("v2.0.0-rc.1")),
            ("k8s-v1.0.0", Some("k8s-v3.0.0")),
            ("stable", None),
        ] {
            assert_eq!(
                newest_after(&tags, current).map(|tag| &*tag.0),
                newest,
                "{current}"
            );
        }
    }
}
