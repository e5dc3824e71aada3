//! Whether a disk can hold a set of files. Git allows names that Windows does not, and names that
//! are one and the same on the usual disks of macOS and Windows.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gix::validate::path::component;
use unicode_normalization::UnicodeNormalization;

use super::error::{Error, IoContext, Result};
use super::{disk, platform};

/// Fails unless each of `files` can be written below `dir` under its own name. `package` is for the
/// message.
pub fn check<'a>(
    package: impl std::fmt::Display,
    dir: &Path,
    files: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let refuse = |problem: String, advice: &str| {
        let error = Error::new(format!("Cannot install {package}: {problem}"));
        Err(error.hint(format!("Nothing was written. {advice}")))
    };
    let paths: BTreeSet<_> = files.into_iter().flat_map(Path::ancestors).collect();
    if platform::IS_WINDOWS
        && let Some((path, why)) = first_invalid_on_windows(&paths)
    {
        let problem = format!(
            "Windows does not allow the name {}: {why}",
            disk::with_slashes(path)
        );
        return refuse(problem, "Choose a version without it, or work in WSL.");
    }
    for [one, other] in look_alikes(&paths) {
        let existing = disk::nearest_existing(dir)?;
        if is_one_name(existing, one, other).doing("write in", existing)? {
            let problem = format!(
                "{} and {} are the same name on this case-insensitive file system",
                disk::with_slashes(one),
                disk::with_slashes(other)
            );
            let advice = "If one of them is yours, rename it. Otherwise choose a version without \
                          both, or use a case-sensitive volume.";
            return refuse(problem, advice);
        }
    }
    Ok(())
}

fn last_part(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(path.as_os_str())
}

/// Whether `name` can be a file's on this system. On Windows, joining a name such as `C:..` to a
/// path would lead somewhere else.
pub fn is_valid(name: impl AsRef<OsStr>) -> bool {
    !platform::IS_WINDOWS || why_invalid_on_windows(name.as_ref()).is_none()
}

fn first_invalid_on_windows<'a>(paths: &BTreeSet<&'a Path>) -> Option<(&'a Path, &'static str)> {
    let with_reason = |path: &&'a Path| Some((*path, why_invalid_on_windows(last_part(path))?));
    paths.iter().find_map(with_reason)
}

fn why_invalid_on_windows(name: &OsStr) -> Option<&'static str> {
    let name = name.as_encoded_bytes().into();
    match gix::validate::path::component(name, None, Default::default()) {
        Ok(_) | Err(component::Error::Empty) => None,
        Err(component::Error::WindowsReservedName) => Some("it is reserved for a device"),
        Err(component::Error::DotGitDir) => Some("it stands for .git"),
        Err(_) => Some(r#"it has one of < > : " \ | ? *, or ends in a dot or a space"#),
    }
}

/// The pairs in one directory that differ only in case, or in how an accent is encoded.
fn look_alikes<'a>(paths: &BTreeSet<&'a Path>) -> Vec<[&'a Path; 2]> {
    let mut seen: HashMap<_, Vec<&Path>> = HashMap::new();
    let mut pairs = Vec::new();
    for &path in paths {
        let alike = seen.entry((path.parent(), folded(path))).or_default();
        pairs.extend(alike.last().map(|&earlier| [earlier, path]));
        alike.push(path);
    }
    pairs
}

fn folded(path: &Path) -> String {
    let name = last_part(path).to_string_lossy();
    name.to_uppercase().to_lowercase().nfc().collect()
}

/// Tries the names out, since each volume, and even each directory, has its own rule.
fn is_one_name(dir: &Path, one: &Path, other: &Path) -> io::Result<bool> {
    let scratch = tempfile::tempdir_in(dir)?;
    fs::write(scratch.path().join(last_part(one)), "")?;
    fs::exists(scratch.path().join(last_part(other)))
}

/// The directory as it is spelled on disk, if that is another spelling than `path` has.
pub fn other_spelling(path: &Path) -> Result<Option<PathBuf>> {
    let Some(parent) = path.parent() else {
        return Ok(None);
    };
    let mut found = None;
    for entry in fs::read_dir(parent).doing("read", parent)? {
        let on_disk = entry.doing("read", parent)?.path();
        if on_disk == path {
            return Ok(None);
        }
        if folded(&on_disk) == folded(path) {
            found = Some(on_disk);
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_parents<'a>(files: &[&'a str]) -> BTreeSet<&'a Path> {
        let files = files.iter().map(|file| Path::new(*file));
        files.flat_map(Path::ancestors).collect()
    }

    #[test]
    fn windows_refuses_devices_some_characters_and_some_endings() {
        for (file, refused) in [
            ("docs/aux.md", "docs/aux.md"),
            ("NUL/notes.md", "NUL"),
            ("host:8443/acme/kit", "host:8443"),
            ("what?.md", "what?.md"),
            ("etc./notes.md", "etc."),
            ("notes.md ", "notes.md "),
            ("GIT~1/config", "GIT~1"),
        ] {
            let found = first_invalid_on_windows(&with_parents(&[file]));
            assert_eq!(found.map(|(path, _why)| path), Some(Path::new(refused)));
        }
        let valid = with_parents(&["auxiliary.md", ".gitignore", "a b/写作.md"]);
        assert_eq!(first_invalid_on_windows(&valid), None);
    }

    #[test]
    fn names_look_alike_only_within_one_directory() {
        let pairs = |files: &[&str]| -> Vec<_> {
            let pairs = look_alikes(&with_parents(files)).into_iter();
            pairs.map(|pair| pair.map(disk::with_slashes)).collect()
        };
        assert_eq!(pairs(&["a/B.md", "a/b.md"]), [["a/B.md", "a/b.md"]]);
        assert_eq!(pairs(&["Docs/a.md", "docs/a.md"]), [["Docs", "docs"]]);
        assert_eq!(pairs(&["e\u{301}", "\u{e9}"]), [["e\u{301}", "\u{e9}"]]);
        assert!(pairs(&["a/README.md", "b/readme.md"]).is_empty());
    }

    #[test]
    fn look_alikes_are_refused_only_where_the_disk_takes_them_for_one() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("PROBE"), "").unwrap();
        let ignores_case = dir.path().join("probe").exists();
        let files = ["README.md", "readme.md"].map(Path::new);
        let checked = check("kit", &dir.path().join("not/there"), files);
        assert_eq!(checked.is_err(), ignores_case);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
