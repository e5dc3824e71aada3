//! Carrying the user's edits of a skill over to another version, by a three-way merge.

use std::collections::BTreeSet;

use crate::formats::skills::contents::digests::{File, Files};
use crate::formats::skills::contents::{digests, hash};
use crate::git::{EntryKind, ToCrlf};
use crate::text;

#[derive(Debug, Default)]
pub struct Merged {
    /// A file in which the edits collide is that of the other version.
    pub files: Files,
    /// The files whose edits are in `files`.
    pub carried: Vec<String>,
    pub collisions: Vec<String>,
}

/// Puts the edits that lead from `base` to `copy` on `other`.
pub fn merge(base: &Files, copy: &Files, other: &Files) -> Merged {
    let reads_alike = |one: Option<&File>, two: Option<&File>| match (one, two) {
        (Some(one), Some(two)) => one.reads_like(two),
        (one, two) => one.is_none() && two.is_none(),
    };
    let mut merged = Merged::default();
    let paths: BTreeSet<_> = base.keys().chain(copy.keys()).chain(other.keys()).collect();
    for path in paths {
        let (original, ours, theirs) = (base.get(path), copy.get(path), other.get(path));
        let was_never_installed = ours.is_none() && digests::may_be_left_out(path);
        let file =
            if was_never_installed || reads_alike(ours, original) || reads_alike(ours, theirs) {
                theirs.cloned()
            } else if ours.is_some() && is_in_the_way(path, other) {
                merged.collisions.push(path.clone());
                None
            } else if reads_alike(theirs, original) {
                merged.carried.push(path.clone());
                ours.cloned()
            } else if let Some(file) = merge_lines(original, ours, theirs) {
                merged.carried.push(path.clone());
                Some(file)
            } else {
                merged.collisions.push(path.clone());
                theirs.cloned()
            };
        merged.files.extend(
            file.map(|file| (path.clone(), with_merged_mode(file, original, ours, theirs))),
        );
    }
    merged
}

/// Whether `files` have a folder at `path`, or a file where `path` needs a folder.
fn is_in_the_way(path: &str, files: &Files) -> bool {
    let as_folder = format!("{path}/");
    let is_a_folder = files
        .range(as_folder.clone()..)
        .next()
        .is_some_and(|(next, _)| next.starts_with(&as_folder));
    is_a_folder
        || path
            .match_indices('/')
            .any(|(end, _)| files.contains_key(&path[..end]))
}

fn merge_lines(
    original: Option<&File>,
    ours: Option<&File>,
    theirs: Option<&File>,
) -> Option<File> {
    let (original, ours, theirs) = (original?, ours?, theirs?);
    if [original, ours, theirs]
        .iter()
        .any(|file| file.is_link() || text::is_binary(&file.bytes))
    {
        return None;
    }
    let lines = diffy::merge_bytes(&original.with_lf(), &ours.with_lf(), &theirs.with_lf()).ok()?;
    let had_crlf = ours.with_lf().len() < ours.bytes.len();
    let bytes = hash::checked_out(
        &lines,
        if had_crlf {
            ToCrlf::Always
        } else {
            ToCrlf::Never
        },
    )
    .into_owned();
    Some(File {
        bytes,
        ..ours.clone()
    })
}

/// A copy that was committed on Windows has lost its modes, so only a mode that the user gave counts as theirs.
fn with_merged_mode(
    file: File,
    original: Option<&File>,
    ours: Option<&File>,
    theirs: Option<&File>,
) -> File {
    let is_executable =
        |file: Option<&File>| file.is_some_and(|file| file.kind == EntryKind::Executable);
    let is_to_be_executable =
        is_executable(theirs) || (is_executable(ours) && !is_executable(original));
    let kind = if is_to_be_executable {
        EntryKind::Executable
    } else {
        EntryKind::File
    };
    if file.is_link() || file.kind == kind {
        file
    } else {
        File {
            kind,
            permissions: None,
            ..file
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(texts: &[(&str, &str)]) -> Files {
        let file = |text: &str| File {
            kind: EntryKind::File,
            bytes: text.into(),
            permissions: None,
        };
        texts
            .iter()
            .map(|(path, text)| (path.to_string(), file(text)))
            .collect()
    }

    fn texts(merged: &Merged) -> Vec<(&str, &str)> {
        merged
            .files
            .iter()
            .map(|(path, file)| (path.as_str(), str::from_utf8(&file.bytes).unwrap()))
            .collect()
    }

    #[test]
    fn edits_of_other_lines_and_files_are_carried_whatever_the_line_ends() {
        let base = files(&[
            ("a", "1\n2\n3\n"),
            ("b", "b\n"),
            ("c", "c\n"),
            ("_part.md", "old\n"),
        ]);
        let copy = files(&[("a", "ours\r\n2\r\n3\r\n"), ("b", "b\r\n"), ("d", "d\n")]);
        let other = files(&[
            ("a", "1\n2\ntheirs\n"),
            ("b", "B\n"),
            ("c", "c\n"),
            ("_part.md", "new\n"),
        ]);
        let merged = merge(&base, &copy, &other);
        assert_eq!(
            texts(&merged),
            [
                ("_part.md", "new\n"),
                ("a", "ours\r\n2\r\ntheirs\r\n"),
                ("b", "B\n"),
                ("d", "d\n")
            ]
        );
        assert_eq!(merged.carried, ["a", "c", "d"]);
        assert_eq!(merged.collisions, [""; 0]);
    }

    #[test]
    fn each_kind_of_collision_is_named_and_leaves_the_other_version() {
        let base = files(&[
            ("both", "1\n"),
            ("they-delete", "1\n"),
            ("we-delete", "1\n"),
        ]);
        let copy = files(&[
            ("added", "x"),
            ("both", "2\n"),
            ("file", "x"),
            ("folder/a", "x"),
            ("they-delete", "2\n"),
        ]);
        let theirs = [
            ("added", "y"),
            ("both", "3\n"),
            ("file/a", "y"),
            ("folder", "y"),
            ("we-delete", "3\n"),
        ];
        let merged = merge(&base, &copy, &files(&theirs));
        assert_eq!(
            merged.collisions,
            [
                "added",
                "both",
                "file",
                "folder/a",
                "they-delete",
                "we-delete"
            ]
        );
        assert_eq!(texts(&merged), theirs);
    }
}
