//! Reading from a partial repo: a blob that is missing is fetched as it is asked for.

use std::cell::OnceCell;

use gix::ObjectId;
use gix::objs::Exists;

use crate::util::error::{Error, ErrorKind, Result};

/// Which blobs come in one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::git) enum Batch {
    /// The caller has named all that it wants.
    AsNamed,
    /// A read has met a missing blob, so those that are expected to be read come along.
    WithExpected,
}

/// Where a partial repo gets what it lacks.
pub(in crate::git) trait Supplier {
    /// Notes that these blobs will probably be read. It fetches nothing.
    fn expect(&self, ids: Vec<ObjectId>);

    /// Whether every package of the repo is a folder or a file, so that a list of all its files is
    /// no sign that they will be read.
    fn serves_only_folders(&self) -> bool;

    /// Brings the blobs into the partial repo. `ErrorKind::Absent` where the host does not serve
    /// them.
    fn fetch(&self, ids: &[ObjectId], batch: Batch) -> Result<()>;

    /// A whole repo with those commits of this read that the remote still has.
    fn whole(&self) -> Result<gix::Repository>;

    /// The error for blobs that the remote does not have at all.
    fn absent(&self) -> Error;
}

pub(in crate::git) struct Partial {
    pub supplier: Box<dyn Supplier>,
    whole: OnceCell<gix::Repository>,
}

impl Partial {
    pub fn new(supplier: impl Supplier + 'static) -> Self {
        Self {
            supplier: Box::new(supplier),
            whole: OnceCell::new(),
        }
    }

    /// A repository that has all of `ids`: `partial` itself, or the whole one where the host serves
    /// no blob by id.
    pub fn repository_with<'a>(
        &'a self,
        partial: &'a gix::Repository,
        ids: &[ObjectId],
        batch: Batch,
    ) -> Result<&'a gix::Repository> {
        if has_all(partial, ids) {
            return Ok(partial);
        }
        if let Some(whole) = self.whole.get()
            && has_all(whole, ids)
        {
            return Ok(whole);
        }
        match self.supplier.fetch(ids, batch) {
            Ok(()) if has_all(partial, ids) => return Ok(partial),
            Err(error) if error.kind != ErrorKind::Absent => return Err(error),
            Ok(()) | Err(_) => {}
        }
        let whole = self.whole()?;
        if has_all(whole, ids) {
            Ok(whole)
        } else {
            Err(self.supplier.absent())
        }
    }

    pub fn whole(&self) -> Result<&gix::Repository> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let whole = self.supplier.whole()?;
        Ok(self.whole.get_or_init(|| whole))
    }
}

fn has_all(repository: &gix::Repository, ids: &[ObjectId]) -> bool {
    ids.iter().all(|id| repository.objects.exists(id))
}
