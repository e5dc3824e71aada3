//! Counts, sizes and times, as people read them.

/// `1 commit`, `2 commits`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// The UTC day of a commit time.
pub fn date(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or_else(
        |_| "no date".into(),
        |time| time.strftime("%Y-%m-%d").to_string(),
    )
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// `3d`, `5mo`: how long before `now`, in the largest unit that fits.
pub fn age(seconds: i64, now: i64) -> String {
    const DAY: i64 = 86_400;
    match now.saturating_sub(seconds) {
        // Clocks may differ by a few minutes.
        ..-300 => "future".into(),
        past @ ..3600 => format!("{}m", past.max(0) / 60),
        past @ ..DAY => format!("{}h", past / 3600),
        past if past < 60 * DAY => format!("{}d", past / DAY),
        past if past < 730 * DAY => format!("{}mo", past / (30 * DAY)),
        past => format!("{}y", past / (365 * DAY)),
    }
}
