//! What one fetch is to do.

use std::path::Path;

use super::fault::Fault;
use crate::{
    git::{progress::Transfer, want::Want},
    model::RepoId,
};

pub(super) struct Request<'a> {
    pub repo: &'a RepoId,
    /// Before the user's `insteadOf`.
    pub url: &'a str,
    pub want: &'a Want,
    /// The bare repo to fetch into.
    pub dir: &'a Path,
    pub transfer: &'a Transfer,
}

impl Request<'_> {
    /// The remote answered, and does not have what is wanted.
    pub fn absent(&self) -> Fault {
        Fault::Final(self.want.absent_from(self.repo))
    }
}
