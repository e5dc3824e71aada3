//! The name of a lockfile format. Each format declares its own.

use std::cmp::Ordering;
use std::fmt;
use std::hash::Hash;

#[derive(Debug)]
pub struct FormatNames {
    /// Formats are listed, and written, in this order. Each has its own rank.
    pub rank: u8,
    /// In JSON and in stored records.
    pub key: &'static str,
    /// For people.
    pub title: &'static str,
    /// How to overrule the outcome of a conflict without a review.
    pub override_advice: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub struct FormatId(pub &'static FormatNames);

impl FormatId {
    pub fn key(self) -> &'static str {
        self.0.key
    }
}

/// Which optional formats are used in a project that has another. A script that was written for
/// a project before such a format was known must not start to change its files.
#[derive(Debug, Clone, Default)]
pub enum Inclusion {
    #[default]
    All,
    Only(Vec<FormatId>),
}

impl Inclusion {
    pub fn includes(&self, format: FormatId) -> bool {
        match self {
            Self::All => true,
            Self::Only(included) => included.contains(&format),
        }
    }
}

impl PartialEq for FormatId {
    fn eq(&self, other: &Self) -> bool {
        self.0.rank == other.0.rank
    }
}

impl Eq for FormatId {}

impl Ord for FormatId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.rank.cmp(&other.0.rank)
    }
}

impl PartialOrd for FormatId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for FormatId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.rank.hash(state);
    }
}

impl fmt::Display for FormatId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.title)
    }
}

impl serde::Serialize for FormatId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.key)
    }
}
