//! What a ref asks for, and which tag answers it.

use semver::VersionReq;

use super::origin::{GitOrigin, is_single_file};
use crate::model::CommitId;
pub use crate::resolve::tags::{Tag, newest_after, parse_version, split_tag};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spec<'a> {
    DefaultBranch,
    Commit(CommitId),
    /// To apm a bare `1.2.3` is a range too, of one version.
    Range(VersionReq),
    /// A branch or a tag: only the remote can tell.
    Name(&'a str),
}

impl<'a> Spec<'a> {
    pub fn of(version: Option<&'a str>) -> Self {
        let Some(version) = version else {
            return Self::DefaultBranch;
        };
        match (range(version), CommitId::parse(version)) {
            (Some(range), _) => Self::Range(range),
            (_, Some(commit)) => Self::Commit(commit),
            _ => Self::Name(
                version
                    .trim_start_matches("refs/tags/")
                    .trim_start_matches("refs/heads/"),
            ),
        }
    }

    pub fn check(version: &str) -> Result<(), &'static str> {
        if version.starts_with(['^', '~', '<', '>', '=']) && range(version).is_none() {
            return Err(
                "The ref is no range that apm reads: write whole versions, as in `^1.2.0` or `>=1.2.0 <2.0.0`",
            );
        }
        if version.starts_with('-') || version.contains(char::is_control) {
            return Err("A ref cannot start with `-` or hold a control character");
        }
        Ok(())
    }
}

/// Comparisons with whole versions, or `1.2.x`, between spaces.
fn range(written: &str) -> Option<VersionReq> {
    let comparison = |part: &str| {
        let version = part.trim_start_matches(['^', '~', '<', '>', '=']);
        let is_wildcard = part == version
            && version.split('.').count() == 3
            && version.ends_with(['x', 'X', '*']);
        let operator = &part[..part.len() - version.len()];
        match parse_version(version) {
            Some(version) if operator.is_empty() => Some(format!("={version}")),
            Some(version) => Some(format!("{operator}{version}")),
            None => is_wildcard.then(|| part.to_owned()),
        }
    };
    let parts: Vec<_> = written
        .split_whitespace()
        .map(comparison)
        .collect::<Option<_>>()?;
    VersionReq::parse(&parts.join(",")).ok()
}

/// The highest release in the range, among the tags that apm looks at for this package.
pub fn best_in_range<'t>(
    tags: &'t [Tag],
    range: &VersionReq,
    origin: &GitOrigin,
) -> Option<&'t Tag> {
    let named_by = if origin.path.is_empty() || is_single_file(&origin.path) {
        &origin.spelled
    } else {
        &origin.path
    };
    let name = named_by.rsplit('/').next().unwrap_or_default();
    let best = |series: &[&str]| {
        let version = |tag: &str| {
            series
                .iter()
                .find_map(|series| parse_version(tag.strip_prefix(series)?))
        };
        let fitting = tags.iter().filter_map(|tag| Some((version(&tag.0)?, tag)));
        fitting
            .filter(|(version, _)| version.pre.is_empty() && range.matches(version))
            .max()
            .map(|(_, tag)| tag)
    };
    best(&["v", &format!("{name}--v"), &format!("{name}-v")]).or_else(|| best(&[""]))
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
    fn a_range_takes_the_highest_release_of_the_packages_own_series() {
        let origin = GitOrigin::on("h.test", "a/kit", "skills/one");
        let tags = tags("v1.2.0 v1.10.0 v1.11.0-rc.1 v2.0.0 one--v2.1.0 two--v2.9.0 3.0.0");
        for (range, best) in [
            ("^1.2.0", Some("v1.10.0")),
            ("1.2.x", Some("v1.2.0")),
            ("1.2.0", Some("v1.2.0")),
            (">=2.0.0 <4.0.0", Some("one--v2.1.0")),
            ("~3.0.0", Some("3.0.0")),
            ("^4.0.0", None),
        ] {
            let Spec::Range(parsed) = Spec::of(Some(range)) else {
                panic!("{range} is a range")
            };
            assert_eq!(
                best_in_range(&tags, &parsed, &origin).map(|tag| &*tag.0),
                best,
                "{range}"
            );
        }
    }
}
