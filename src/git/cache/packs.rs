//! Keeps a repo's packs few. Each fetch adds one, and each must be opened, linked and checked for
//! every clone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::want::Extent;
use crate::git::read::objects;
use crate::git::{damaged, system};
use crate::util::error::{Error, IoContext, Result};
use crate::util::process;
use crate::util::process::Ending;
use crate::util::sync::Cancel;

const MAX_PACKS: usize = 16;
/// Up to this many packs that outweigh all smaller ones stay as they are, so a large history is not
/// written again for the sake of a few small updates.
const MAX_LEFT_ALONE: usize = 4;

struct Pack {
    index: PathBuf,
    bytes: u64,
}

/// Whether anything has been fetched into the repo.
pub(in crate::git) fn exist_in(git_dir: &Path) -> bool {
    // A folder that cannot be listed has no pack that could be read.
    list(git_dir).is_ok_and(|packs| !packs.is_empty())
}

/// Merges the small packs into one, where there are too many. No object is dropped, whether or not
/// a ref leads to it. The caller holds the repo's lock.
pub(in crate::git) fn merge_if_many(git_dir: &Path, extent: Extent, cancel: &Cancel) -> Result<()> {
    let packs = list(git_dir).doing("read", git_dir)?;
    if packs.len() <= MAX_PACKS {
        return Ok(());
    }
    let small = without_the_largest(packs);
    let merged = write_merged(git_dir, &small, cancel)?;
    if extent == Extent::Partial {
        for index in &merged {
            fs::write(index.with_extension("promisor"), "").doing("write in", git_dir)?;
        }
    }
    for pack in small.iter().filter(|pack| !merged.contains(&pack.index)) {
        // Readers find a pack by its index, so that goes first.
        for extension in ["idx", "pack", "rev", "promisor", "keep"] {
            crate::util::disk::remove(&pack.index.with_extension(extension))?;
        }
    }
    Ok(())
}

fn list(git_dir: &Path) -> io::Result<Vec<Pack>> {
    let mut packs = Vec::new();
    for entry in fs::read_dir(git_dir.join("objects/pack"))? {
        let index = entry?.path();
        let is_index = index
            .extension()
            .is_some_and(|extension| extension == "idx");
        // An index whose pack is missing is skipped.
        if is_index && let Ok(metadata) = fs::metadata(index.with_extension("pack")) {
            packs.push(Pack {
                index,
                bytes: metadata.len(),
            });
        }
    }
    Ok(packs)
}

fn without_the_largest(mut packs: Vec<Pack>) -> Vec<Pack> {
    packs.sort_by_key(|pack| pack.bytes);
    for _ in 0..MAX_LEFT_ALONE {
        let Some((largest, others)) = packs.split_last() else {
            break;
        };
        if largest.bytes <= others.iter().map(|pack| pack.bytes).sum() {
            break;
        }
        packs.pop();
    }
    packs
}

/// Has git repack the objects of `packs`, and returns the paths of the new indexes.
fn write_merged(git_dir: &Path, packs: &[Pack], cancel: &Cancel) -> Result<Vec<PathBuf>> {
    let hash = objects::open(git_dir)?.object_hash();
    let mut ids = BTreeSet::new();
    for pack in packs {
        let index = gix::odb::pack::index::File::at(&pack.index, hash).map_err(damaged)?;
        ids.extend(index.iter().map(|entry| entry.oid));
    }

    let folder = git_dir.join("objects/pack");
    let mut git = system::git();
    git.arg("--git-dir").arg(git_dir);
    // With no window, git keeps the deltas that there are and looks for no new ones.
    git.args([
        "pack-objects",
        "--quiet",
        "--delta-base-offset",
        "--window=0",
    ])
    .arg(folder.join("pack"));
    git.stdin(system::ids_as_input(&ids)?);
    let mut written = Vec::new();
    let on_line = |name: &str| written.push(folder.join(format!("pack-{name}.idx")));
    let ending = process::run(git, cancel, None, on_line).map_err(system::cannot_start)?;
    // The lines include git's warnings, which name no pack.
    written.retain(|index| index.is_file());
    match ending {
        Ending::Exited(status) if status.success() && !written.is_empty() => Ok(written),
        _ => Err(Error::new(format!(
            "Cannot merge the packs in {}",
            folder.display()
        ))),
    }
}
