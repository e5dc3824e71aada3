//! What one fetch is to do.

use std::path::Path;

use super::config::UserConfig;
use super::fault::Fault;
use super::progress::Transfer;
use super::shared::Network;
use crate::git::cache::want::{Extent, Want};
use crate::model::RepoId;

#[derive(Clone, Copy)]
pub struct FetchRequest<'a> {
    pub repo: &'a RepoId,
    /// Before the user's `insteadOf`.
    pub url: &'a str,
    pub want: &'a Want,
    pub extent: Extent,
    /// The bare repo to fetch into.
    pub dir: &'a Path,
}

/// One try at a request, with all that it needs.
pub(super) struct Attempt<'a> {
    pub request: FetchRequest<'a>,
    pub network: &'a Network,
    /// git's configuration, as it applies to the request's URL.
    pub config: &'a UserConfig,
    pub transfer: &'a Transfer,
}

impl FetchRequest<'_> {
    /// The remote answered, and does not have what is wanted.
    pub(super) fn absent(&self) -> Fault {
        Fault::Final(self.want.absent_from(self.repo))
    }
}
