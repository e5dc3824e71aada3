//! The files of packages that the project's own instructions import.
//!
//! `apm compile` writes such a line for each package that has a `CLAUDE.md`:
//! `@apm_modules/acme/kit/CLAUDE.md`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::examine::{DEVELOPER_DOCS, referred_paths};
use crate::formats::apm::{LockEntry, MODULES};
use crate::util::{disk, repo_path};

/// The files that agents load in every session, relative to the project.
pub const INSTRUCTION_FILES: [&str; 6] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    ".github/copilot-instructions.md",
];

/// The project's own Markdown files that `file` imports with `@`. All are relative to the project.
pub fn imported_files(file: &str, text: &str) -> BTreeSet<String> {
    // On Windows a backslash leads to another directory, or to another machine.
    let text = text.replace('\\', "/");
    let words = text.split(|c: char| c.is_whitespace() || "()[]<>*,;:!?\"'".contains(c));
    let names = words.filter_map(|word| word.trim_end_matches('.').strip_prefix('@'));
    names
        .filter_map(|name| repo_path::join(repo_path::parent(file), name.split('#').next()?))
        .filter(|path| repo_path::extension(path) == "md")
        .filter(|path| repo_path::below(path, MODULES).is_none())
        .collect()
}

#[derive(Default)]
pub struct Imports {
    /// Relative to the project.
    paths: BTreeSet<String>,
    has_unreadable_file: bool,
}

impl Imports {
    pub fn read(project: &Path) -> Self {
        let mut imports = Self::default();
        let mut to_read = Vec::from(INSTRUCTION_FILES.map(String::from));
        let mut seen = BTreeSet::new();
        while let Some(name) = to_read.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            match disk::read(&project.join(&name)) {
                Ok(Some(bytes)) => {
                    let text = String::from_utf8_lossy(&bytes);
                    imports.paths.extend(referred_paths(&text, &name, ""));
                    to_read.extend(imported_files(&name, &text));
                }
                Ok(None) => {}
                Err(_) => imports.has_unreadable_file = true,
            }
        }
        imports
    }

    /// Relative to the package.
    pub fn of_package(&self, entry: &LockEntry) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        if self.has_unreadable_file {
            // It may import any of them.
            files.extend(DEVELOPER_DOCS.map(String::from));
        }
        // The lockfile may have the owner and the repo in another letter case than the disk.
        let directory = format!("{MODULES}/{}/", entry.folder);
        for path in &self.paths {
            if let Some((start, file)) = path.split_at_checked(directory.len())
                && start.eq_ignore_ascii_case(&directory)
            {
                files.insert(file.to_owned());
            }
        }
        files
    }
}
