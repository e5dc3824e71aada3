//! Repositories that stay open, for a repo whose many packages would each open it a dozen times.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::cache::Object;
use gix::odb::pack::cache::object::MemoryCappedHashmap;

use crate::git::read::objects;
use crate::util::error::Result;
use crate::util::sync::Unpoisoned;

const MAX_BYTES_OF_TREES: usize = 4 << 20;

/// The open repositories of one remote. They see packs and refs that come later.
#[derive(Default)]
pub(in crate::git) struct Handles(Mutex<HashMap<PathBuf, Handle>>);

struct Handle {
    repository: gix::ThreadSafeRepository,
    trees: SharedTrees,
}

impl Handles {
    pub fn open(&self, git_dir: &Path) -> Result<gix::Repository> {
        let mut handles = self.0.locked();
        if !handles.contains_key(git_dir) {
            let cache = MemoryCappedHashmap::new(MAX_BYTES_OF_TREES);
            let handle = Handle {
                repository: objects::open(git_dir)?.into_sync(),
                trees: SharedTrees(Arc::new(Mutex::new(cache))),
            };
            handles.insert(git_dir.to_owned(), handle);
        }
        let handle = &handles[git_dir];
        let mut repository = handle.repository.to_thread_local();
        let trees = handle.trees.clone();
        repository
            .objects
            .set_object_cache(move || Box::new(trees.clone()));
        Ok(repository)
    }

    pub fn close_all(&self) {
        self.0.locked().clear();
    }
}

/// The commits and trees that were read last. Every package looks up its path in the same few.
#[derive(Clone)]
struct SharedTrees(Arc<Mutex<MemoryCappedHashmap>>);

impl Object for SharedTrees {
    fn put(&mut self, id: ObjectId, kind: Kind, data: &[u8]) {
        if kind != Kind::Blob {
            self.0.locked().put(id, kind, data);
        }
    }

    fn get(&mut self, id: &ObjectId, out: &mut Vec<u8>) -> Option<Kind> {
        self.0.locked().get(id, out)
    }
}
