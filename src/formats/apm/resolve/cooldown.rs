//! `--cooldown`, in the terms of a manifest's refs.

use crate::formats::apm::GitOrigin;
use crate::formats::apm::files::edit::PinTarget;
use crate::project::{Answer, Facts};
use crate::resolve::cooldown::{OldEnough, Point};

/// Where the package goes in place of `offer`, which may be `pin`.
pub fn old_enough(
    origin: &GitOrigin,
    pin: &PinTarget,
    offer: &PinTarget,
    cutoff: i64,
    facts: &Facts,
) -> Answer<PinTarget> {
    let point = |target: &PinTarget| Point {
        commit: target.commit.clone(),
        tag: target.tag.clone(),
    };
    let (repo, path) = (origin.repo.clone(), origin.path.clone());
    let found = facts.ask(OldEnough {
        repo,
        path,
        pin: Some(point(pin)),
        offer: point(offer),
        cutoff,
    })?;
    let Some(Point { commit, tag }) = (*found).clone() else {
        return Ok(pin.clone());
    };
    let version = match (&offer.version, &offer.tag, &tag) {
        (Some(written), ..) if written == offer.commit.as_str() => Some(commit.to_string()),
        // A branch or a range.
        _ if offer.version == pin.version => offer.version.clone(),
        // A version that is written without its tag's first letters stays so.
        (Some(written), Some(offered), Some(tag)) => {
            let left_off = offered.strip_suffix(written.as_str()).unwrap_or_default();
            Some(tag.strip_prefix(left_off).unwrap_or(tag).to_owned())
        }
        _ => offer.version.clone(),
    };
    Ok(PinTarget {
        commit,
        version,
        tag,
    })
}
