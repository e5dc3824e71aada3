//! The two hashes of APM's lockfile, as `sha256:<hex>`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::util::disk;
use crate::util::error::{IoContext, Result};

/// The file in which apm records the commit of an installed package.
pub const PIN_MARKER: &str = ".apm-pin";

/// Whether apm hashes the file. `path` is relative to the package.
pub fn is_content(path: &str) -> bool {
    path != PIN_MARKER
        && !path
            .split('/')
            .any(|part| matches!(part, ".git" | "__pycache__"))
}

/// Hashes each path and then its bytes, in the order of the paths.
pub fn of_package<T>(
    mut files: Vec<(String, T)>,
    read: impl Fn(&T) -> Result<Vec<u8>>,
) -> Result<String> {
    files.sort_by(|a, b| a.0.cmp(&b.0));
    let mut hash = Sha256::new();
    for (path, file) in files.iter().filter(|(path, _)| is_content(path)) {
        hash.update(path);
        hash.update(read(file)?);
    }
    Ok(format!("sha256:{}", disk::hex(&hash.finalize())))
}

/// Whether `recorded` is the `content_hash` of an installed package, with or without junk such as
/// `.DS_Store`, which apm hashes too.
pub fn is_of_folder(recorded: &str, dir: &Path) -> Result<bool> {
    let mut files = Vec::new();
    for entry in WalkDir::new(dir)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git")
    {
        let entry = entry.map_err(io::Error::from).doing("read", dir)?;
        if entry.file_type().is_file() {
            files.push((disk::relative(entry.path(), dir), entry.into_path()));
        }
    }
    let read = |path: &PathBuf| fs::read(path).doing("read", path);
    if of_package(files.clone(), read)? == recorded {
        return Ok(true);
    }
    files.retain(|(name, _)| !disk::is_junk(Path::new(name)));
    Ok(of_package(files, read)? == recorded)
}

/// An entry of `deployed_file_hashes`. In text, CRLF counts as LF.
pub fn of_file(bytes: &[u8]) -> String {
    let digest = match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Sha256::digest(text.replace("\r\n", "\n")),
        _ => Sha256::digest(bytes),
    };
    format!("sha256:{}", disk::hex(&digest))
}

/// Whether `recorded` is the hash of these bytes. Older versions of apm hashed line endings
/// unchanged, and on Windows those are CRLF.
pub fn is_of_file(recorded: &str, bytes: &[u8]) -> bool {
    let is_of =
        |bytes: &[u8]| recorded.strip_prefix("sha256:") == Some(&disk::hex(&Sha256::digest(bytes)));
    if of_file(bytes) == recorded || is_of(bytes) {
        return true;
    }
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => {
            is_of(text.replace("\r\n", "\n").replace('\n', "\r\n").as_bytes())
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_hashes_its_paths_and_bytes_less_what_apm_leaves_out() {
        let dir = tempfile::tempdir().unwrap();
        for (path, content) in [
            ("a/x", "2"),
            ("a.md", "1"),
            ("a/.apm-pin", "3"),
            (".apm-pin", "-"),
            (".git/x", "-"),
            ("a/__pycache__/x", "-"),
        ] {
            disk::create_parent(&dir.path().join(path)).unwrap();
            fs::write(dir.path().join(path), content).unwrap();
        }
        let recorded = of_file(b"a.md1a/.apm-pin3a/x2");
        assert!(is_of_folder(&recorded, dir.path()).unwrap());
        fs::write(dir.path().join(".DS_Store"), "-").unwrap();
        assert!(is_of_folder(&recorded, dir.path()).unwrap());
        fs::write(dir.path().join("b.md"), "-").unwrap();
        assert!(!is_of_folder(&recorded, dir.path()).unwrap());
    }

    #[test]
    fn line_ends_count_only_in_binary_files() {
        assert_eq!(
            of_file(b""),
            "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
        );
        assert_eq!(of_file(b"a\r\nb"), of_file(b"a\nb"));
        assert_ne!(of_file(b"\0\r\n"), of_file(b"\0\n"));
        assert_ne!(of_file(b"\xff\r\n"), of_file(b"\xff\n"));
    }
}
