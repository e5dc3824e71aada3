//! A package, or a skill that the project has chosen from it, that a newer commit no longer has. apm would delete it
//! from the project and say nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::TextDiff;

use crate::examine::{Delivery, Usage};
use crate::formats::apm::MANIFEST;
use crate::formats::apm::contents::deliver::{Contents, PackageLayout};
use crate::git::{Entry, Objects};
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::repo_path;
use crate::util::repo_path::file_name;

/// How many files are read in search of one new name.
const MOST_CANDIDATES: usize = 50;
/// The share of its lines that a renamed file keeps, as in git.
const LEAST_SIMILARITY: f32 = 0.5;
const LONGEST_COMPARISON: Duration = Duration::from_millis(100);

pub struct Move<'a> {
    pub objects: &'a Objects,
    /// `None` where the remote has lost the pin.
    pub old: Option<&'a CommitId>,
    pub new: &'a CommitId,
    pub package: &'a str,
}

impl Move<'_> {
    /// What is gone, and its new name.
    pub fn gone(&self, usage: &Usage) -> Result<Option<String>> {
        let after = Contents::read(self.objects, self.new, self.package)?;
        let before = self
            .old
            .map(|old| Contents::read(self.objects, old, self.package))
            .transpose()?;
        let was_a_package = before
            .as_ref()
            .is_some_and(|before| before.layout() != PackageLayout::Unknown);
        let is_absent = after.is_empty() && !self.package.is_empty();
        if is_absent || (was_a_package && after.layout() == PackageLayout::Unknown) {
            let what = if self.package.is_empty() {
                "the package"
            } else {
                self.package
            };
            return Ok(Some(fate(what, self.new_place(self.package)?.as_deref())));
        }

        let Usage::Parts(chosen) = usage else {
            return Ok(None);
        };
        let remaining: BTreeSet<_> = after.offered_skills().into_iter().map(file_name).collect();
        let earlier = before.as_ref().map(Contents::offered_skills);
        let mut fates = Vec::new();
        for name in chosen
            .iter()
            .filter(|name| !remaining.contains(name.as_str()))
        {
            let place = match earlier
                .as_ref()
                .map(|folders| folders.iter().find(|folder| file_name(folder) == name))
            {
                Some(Some(folder)) => self.new_place(folder)?,
                // The pin lacks it too, so nothing is lost.
                Some(None) => continue,
                None if after.layout() == PackageLayout::Whole => continue,
                None => None,
            };
            let is_on_offer = |place: &&str| after.offered_skills().contains(place);
            let new_name = place
                .as_deref()
                .filter(is_on_offer)
                .map(file_name)
                .or(place.as_deref());
            fates.push(fate(&format!("the skill {name}"), new_name));
        }
        Ok((!fates.is_empty()).then(|| fates.join("; ")))
    }

    /// Where the folder or file `path` of the old commit is in the new one, going by its main file.
    fn new_place(&self, path: &str) -> Result<Option<String>> {
        let Some(old) = self.old else { return Ok(None) };
        let files = self.objects.entries(old, path)?;
        let named = |name: &str| files.iter().find(|file| file.path_in(path) == name);
        let Some(main) = named("SKILL.md").or(named(MANIFEST)).or(files.first()) else {
            return Ok(None);
        };
        let inner = main.path_in(path);
        let place_of = |file: &Entry| match inner {
            "" => (repo_path::ending(&file.path) == repo_path::ending(path))
                .then(|| file.path.clone()),
            _ => file
                .path
                .strip_suffix(inner)?
                .strip_suffix('/')
                .map(Into::into),
        };

        let known: BTreeSet<_> = self
            .objects
            .entries(old, "")?
            .into_iter()
            .map(|file| file.path)
            .collect();
        let added = self
            .objects
            .entries(self.new, "")?
            .into_iter()
            .filter(|file| !known.contains(&file.path));
        let mut candidates: Vec<_> = added
            .filter_map(|file| Some((place_of(&file)?, file)))
            .collect();
        if let Some((moved, _)) = candidates
            .iter()
            .find(|(place, _)| file_name(place) == file_name(path))
        {
            return Ok(Some(moved.clone()));
        }
        candidates.sort_by_cached_key(|(place, _)| strsim::levenshtein(place, path));
        candidates.truncate(MOST_CANDIDATES);
        self.objects
            .prefetch(candidates.iter().map(|(_, file)| file).chain([main]))?;

        let text_of = |file: &Entry| Delivery::text_of(self.objects, &file.path, file);
        let Some(old_text) = text_of(main)? else {
            return Ok(None);
        };
        let mut best = None;
        let mut to_beat = LEAST_SIMILARITY;
        for (place, file) in candidates {
            let Some(new_text) = text_of(&file)? else {
                continue;
            };
            let similarity = similarity(&old_text, &new_text);
            if similarity > to_beat {
                to_beat = similarity;
                best = Some(place);
            }
        }
        Ok(best)
    }
}

/// From 0 to 1. Lines that every skill has do not count.
fn similarity(old: &str, new: &str) -> f32 {
    fn lines(text: &str) -> Vec<&str> {
        text.lines()
            .map(str::trim)
            .filter(|line| !matches!(*line, "" | "---") && !line.starts_with("name:"))
            .collect()
    }
    TextDiff::configure()
        .timeout(LONGEST_COMPARISON)
        .diff_slices(&lines(old), &lines(new))
        .ratio()
}

fn fate(what: &str, new_name: Option<&str>) -> String {
    match new_name {
        Some(name) => format!("{what} was renamed to {name}"),
        None => format!("{what} was removed"),
    }
}
