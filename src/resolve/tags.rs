//! Which tag follows which.

use semver::Version;

use super::facts::Query;
use crate::git::Store;
use crate::model::{CommitId, RepoId};
use crate::util::error::Result;

/// A tag's name and its commit.
pub type Tag = (String, CommitId);

/// All tags of a repo.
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
    for (at, _) in tag.match_indices(|c: char| c.is_ascii_digit()) {
        let (series, number) = tag.split_at(at);
        let is_inside_a_number = series.ends_with(|c: char| c.is_ascii_digit() || c == '.');
        if is_inside_a_number {
            continue;
        }
        for zeros in ["", ".0", ".0.0"] {
            if let Some(version) = parse_version(&format!("{number}{zeros}")) {
                return Some((series, version));
            }
        }
    }
    None
}

/// A tag that names a version.
struct VersionTag<'a> {
    series: &'a str,
    version: Version,
    /// How many numbers are written: one in `v1`, three in `v1.0.0`.
    numbers: usize,
}

impl<'a> VersionTag<'a> {
    fn parse(tag: &'a str) -> Option<Self> {
        let (series, version) = split_tag(tag)?;
        let core = tag[series.len()..].split(['-', '+']).next()?;
        let numbers = core.split('.').count();
        Some(Self {
            series,
            version,
            numbers,
        })
    }

    fn is_prerelease(&self) -> bool {
        !self.version.pre.is_empty()
    }

    /// Whether it is higher than `earlier` and spelled like it. A prerelease follows only a
    /// prerelease.
    fn follows(&self, earlier: &Self) -> bool {
        self.series == earlier.series
            && self.numbers == earlier.numbers
            && self.version.cmp_precedence(&earlier.version).is_gt()
            && (!self.is_prerelease() || earlier.is_prerelease())
    }
}

/// The highest tag that [follows](VersionTag::follows) `current`.
pub fn newest_after<'t>(tags: &'t [Tag], current: &str) -> Option<&'t Tag> {
    let current = VersionTag::parse(current)?;
    let mut later = Vec::new();
    for tag @ (name, _) in tags {
        if let Some(parsed) = VersionTag::parse(name)
            && parsed.follows(&current)
        {
            later.push((parsed.version, tag));
        }
    }
    later.into_iter().max().map(|(_, tag)| tag)
}

/// The tags that `last` follows and that follow `first`, highest first.
pub fn leading_up_to<'t>(tags: &'t [Tag], last: &str, first: Option<&str>) -> Vec<&'t Tag> {
    let Some(last) = VersionTag::parse(last) else {
        return Vec::new();
    };
    let follows_first = |tag: &VersionTag<'_>| match first {
        Some(first) => VersionTag::parse(first).is_some_and(|first| tag.follows(&first)),
        None => true,
    };
    let mut between = Vec::new();
    for tag @ (name, _) in tags {
        let Some(parsed) = VersionTag::parse(name) else {
            continue;
        };
        let is_as_stable = !parsed.is_prerelease() || last.is_prerelease();
        if is_as_stable && last.follows(&parsed) && follows_first(&parsed) {
            between.push((parsed.version, tag));
        }
    }
    between.sort_by(|(one, _), (other, _)| other.cmp(one));
    between.into_iter().map(|(_, tag)| tag).collect()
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
    fn the_tags_between_two_are_stable_and_highest_first() {
        let tags = tags("v1.0.0 v1.1.0 v1.2.0-rc.1 v1.10.0 v2.0.0 v2 k-v1.5.0");
        let between = leading_up_to(&tags, "v2.0.0", Some("v1.0.0"));
        let names: Vec<_> = between.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["v1.10.0", "v1.1.0"]);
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
