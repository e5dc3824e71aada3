//! The flag for a commit that is younger than `--min-age` or `--cooldown`.

use std::time::Duration;

use crate::engine::Row;
use crate::model::{Flag, FlagKind};
use crate::text;

/// `cutoff` comes from `--cooldown`. It needs a flag too, because it cannot hold back a new package
/// or a commit that another package requires.
pub fn too_young(row: &Row, min_age: Option<Duration>, cutoff: Option<i64>) -> Option<Flag> {
    if row.change.from.as_ref() == row.change.target() {
        return None;
    }
    let committed = row.report.tip.as_ref()?.time;
    let age = text::now().saturating_sub(committed);
    let limit = if let Some(min_age) = min_age
        && age < min_age.as_secs().try_into().unwrap_or(i64::MAX)
    {
        format!("--min-age {}", humantime::format_duration(min_age))
    } else if cutoff.is_some_and(|cutoff| committed > cutoff) {
        "the cooldown".to_owned()
    } else {
        return None;
    };
    let date = text::date(committed);
    let message = format!("Committed on {date}, so younger than {limit}");
    Some(Flag::new(FlagKind::TooYoung, message))
}
