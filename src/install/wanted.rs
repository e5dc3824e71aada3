//! The files that a lock vouches for: each installed path, with the source file that it comes from.
//!
//! Nothing here reads the disk, so it also serves for the files of a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::bases::Base;
use super::claims::Claim;
use super::{Clones, Copies, Installer, files};
use crate::examine::Usage;
use crate::git::Objects;
use crate::text;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// By the path from the install root.
pub type Wanted = BTreeMap<String, WantedFile>;

pub struct WantedFile {
    /// More than one only where a program generates the file, or may have taken any of them.
    /// None for a file that is only the program's bookkeeping.
    pub sources: Vec<SourceFile>,
    /// The installed folder that holds the file, if that is a copy of a whole folder of the package.
    pub copy: Option<String>,
    /// The format's own tool may leave it out.
    pub is_optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceFile {
    /// From the top of the package's repository.
    pub path: String,
    pub content: Arc<[u8]>,
}

pub struct InstalledFile<'a> {
    /// From the install root.
    pub path: &'a str,
    pub content: &'a [u8],
    /// What it held before. A program may have merged the package's part into that.
    pub earlier: Option<&'a [u8]>,
}

/// How an installed file compares with its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// The format's tool could have made it from the source.
    Converted,
    /// Only a formatter has changed it.
    Formatted,
    Different,
}

impl Likeness {
    /// Of two versions of the file at `path`. Line ends make no difference.
    pub fn between(path: &str, a: &[u8], b: &[u8]) -> Self {
        if text::with_lf(a) == text::with_lf(b) {
            Self::Same
        } else if text::differs_only_in_layout(path, a, b) {
            Self::Formatted
        } else {
            Self::Different
        }
    }
}

impl Installer<'_> {
    /// What `version` has for each claimed path, and for the rest of each copy that holds one.
    pub fn wanted(
        self,
        objects: &Objects,
        version: &Base,
        usage: &Usage,
        claim: &Claim<'_>,
    ) -> Result<Wanted> {
        match self {
            Self::Copies(layout) => wanted_in_copies(layout, objects, version, claim),
            Self::Deployed(deployer) => deployer.wanted(objects, version, usage, &claim.paths),
            Self::Clones(clones) => wanted_in_clone(clones, objects, version, claim),
        }
    }

    pub fn likeness(self, file: &InstalledFile<'_>, wanted: &WantedFile) -> Likeness {
        for source in &wanted.sources {
            match Likeness::between(file.path, &source.content, file.content) {
                Likeness::Different => {}
                alike => return alike,
            }
        }
        let is_converted = match self {
            Self::Copies(layout) => wanted.sources.iter().any(|source| {
                layout.is_converted(Path::new(file.path), file.content, &source.content)
            }),
            Self::Deployed(deployer) => deployer.is_converted_from(file, &wanted.sources),
            Self::Clones(_) => false,
        };
        if is_converted {
            Likeness::Converted
        } else {
            Likeness::Different
        }
    }
}

fn wanted_in_clone(
    clones: &dyn Clones,
    objects: &Objects,
    version: &Base,
    claim: &Claim<'_>,
) -> Result<Wanted> {
    let mut wanted = Wanted::new();
    let first = claim.paths.first();
    let Some((_package, clone)) = first.and_then(|path| clones.clone_holding(path)) else {
        return Ok(wanted);
    };
    for entry in objects.entries(&version.commit, "")? {
        if entry.is_file() {
            let file = files::File::new(entry.kind, objects.bytes(&entry)?);
            let path = Path::new(&entry.path);
            wanted.extend(in_each(&[clone].into(), version, path, &file, false));
        }
    }
    Ok(wanted)
}

fn wanted_in_copies(
    layout: &dyn Copies,
    objects: &Objects,
    version: &Base,
    claim: &Claim<'_>,
) -> Result<Wanted> {
    let paths = claim.paths.iter();
    let mut copies: BTreeSet<_> = paths.filter_map(|path| layout.copy_holding(path)).collect();
    copies.extend(claim.plain_folders.keys());
    let mut wanted = Wanted::new();
    for (path, file) in layout.files(objects, version)? {
        let is_optional = layout.may_be_omitted(&path)
            || disk::is_junk(&path)
            || path.iter().any(files::is_generated);
        wanted.extend(in_each(&copies, version, &path, &file, is_optional));
    }
    if claim
        .paths
        .iter()
        .any(|path| !wanted.contains_key(*path) && !copies.contains(path))
    {
        for (path, file) in layout.extra_files(objects, version)? {
            for (place, extra) in in_each(&copies, version, &path, &file, true) {
                wanted.entry(place).or_insert(extra);
            }
        }
    }
    Ok(wanted)
}

/// The file at `path` in the package, as each of `copies` should have it.
fn in_each(
    copies: &BTreeSet<&str>,
    version: &Base,
    path: &Path,
    file: &files::File,
    is_optional: bool,
) -> Wanted {
    let name = disk::with_slashes(path);
    let source = SourceFile {
        path: repo_path::join(&version.folder, &name).unwrap_or_else(|| name.clone()),
        content: file.bytes.clone(),
    };
    let mut wanted = Wanted::new();
    for copy in copies {
        let file = WantedFile {
            sources: vec![source.clone()],
            copy: Some((*copy).to_owned()),
            is_optional,
        };
        wanted.insert(format!("{copy}/{name}"), file);
    }
    wanted
}
