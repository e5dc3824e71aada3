//! The tag by which a commit is best known.

use crate::model::{CommitId, PackageId};

/// Of the tags at `commit`: the one that is asked for, else one that names the package, else the most exact.
pub fn best<'a>(
    tags: &'a [(String, CommitId)],
    commit: &CommitId,
    package: &PackageId,
    asked: Option<&str>,
) -> Option<&'a str> {
    let name = package
        .path()
        .rsplit('/')
        .next()
        .filter(|name| !name.is_empty());
    let rank = |tag: &&str| {
        let is_plain_version = tag
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit());
        (
            Some(*tag) == asked,
            name.is_some_and(|name| tag.contains(name)),
            is_plain_version,
            tag.len(),
        )
    };
    tags.iter()
        .filter(|(_, at)| at.same(commit))
        .map(|(tag, _)| tag.as_str())
        .max_by_key(rank)
}
