//! What the tests do differently on Windows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The variables that a program needs from the tests' own environment.
pub fn inherited() -> BTreeMap<String, String> {
    let names: &[&str] = if cfg!(windows) {
        &["PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP"]
    } else {
        &["PATH"]
    };
    let with_value = |name: &&str| Some((name.to_string(), std::env::var(name).ok()?));
    names.iter().filter_map(with_value).collect()
}

/// Those, and the ones that name the home directory.
pub fn environment(home: &Path) -> BTreeMap<String, String> {
    let names: &[&str] = if cfg!(windows) {
        &["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"]
    } else {
        &["HOME"]
    };
    let mut variables = inherited();
    for name in names {
        variables.insert(name.to_string(), home.display().to_string());
    }
    variables
}

/// macOS reaches its temporary directory through a symlink. On Windows, git would not take the
/// canonical path.
pub fn real_path(path: &Path) -> PathBuf {
    if cfg!(windows) {
        return path.to_owned();
    }
    path.canonicalize().unwrap()
}

/// A backslash in git's configuration starts an escape.
pub fn for_git(path: &Path) -> String {
    path.display().to_string().replace('\\', "/")
}

#[cfg(unix)]
pub fn make_executable(path: &Path) {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(path, permissions).unwrap();
}

#[cfg(windows)]
pub fn make_executable(_path: &Path) {}

/// Makes a program of the tests' PATH available in `dir`.
pub fn link_program(name: &str, dir: &Path) {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;

    let link = dir.join(name);
    if !link.is_symlink() {
        symlink(which::which(name).expect(name), link).unwrap();
    }
}
