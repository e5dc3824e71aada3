//! The packages that updates pass over, for formats whose own tool rewrites the lock and would lose them there.

use std::collections::BTreeSet;

use crate::model::PackageId;

pub const FILE: &str = ".prosedeps-holds";
const HEADING: &str = "# Packages that `prosedeps update` leaves at their pins.\n";
/// As the first release wrote it.
const OLD_HEADING: &str = "# APM packages that `prosedeps update` leaves at their pins.\n";

/// One name on each line, as the tree shows it; `#` starts a comment.
#[derive(Debug, Clone, Default)]
pub struct Holds(BTreeSet<String>);

fn name(line: &str) -> String {
    line.split('#')
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}

impl Holds {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().map(name).collect())
    }

    pub fn contains(&self, package: &PackageId) -> bool {
        self.0.contains(&package.to_string().to_lowercase())
    }
}

/// The file with `packages` held or released; `None` where it would say nothing.
pub fn edit(text: Option<&str>, packages: &[PackageId], held: bool) -> Option<String> {
    let text = text.unwrap_or(HEADING);
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_released = |line: &str| {
        !held
            && packages
                .iter()
                .any(|package| name(line) == package.to_string().to_lowercase())
    };
    let mut edited: String = text
        .split_inclusive('\n')
        .filter(|line| !is_released(line))
        .collect();
    let holds = Holds::parse(text);
    for package in packages
        .iter()
        .filter(|package| held && !holds.contains(package))
    {
        let gap = if edited.is_empty() || edited.ends_with('\n') {
            ""
        } else {
            end
        };
        edited += &format!("{gap}{package}{end}");
    }
    let says_nothing = [HEADING, OLD_HEADING]
        .iter()
        .any(|heading| edited.trim() == heading.trim());
    (!says_nothing).then_some(edited)
}
