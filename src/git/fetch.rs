//! One fetch into the cache: gix where it can, the system's git where it cannot, and bounded retries.

use std::{path::Path, time::Duration};

use backon::{BlockingRetryable, ExponentialBuilder};
use gix::remote::{Direction, fetch::Tags};
use gix_transport::{Protocol, client::blocking_io};

use super::{cache, config::Route, http::Pooled, objects, progress::Transfer, store::Store, system};
use crate::{
    error::{Error, Kind, Result},
    model::{CommitId, RepoId},
};

pub(super) const HEAD_REF: &str = "refs/prosedeps/head";
pub(super) const BRANCHES: &str = "refs/remotes/origin/";
pub(super) const TAGS: &str = "refs/tags/";

const RETRIES: usize = 3;
/// A host that asks for a longer pause is reported, not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Want {
    Head,
    /// Every branch and tag, and HEAD.
    Refs,
    Commit(CommitId),
}

impl Want {
    pub fn refspecs(&self) -> Vec<String> {
        let head = format!("+HEAD:{HEAD_REF}");
        match self {
            Self::Head => vec![head],
            Self::Refs => vec![head, format!("+refs/heads/*:{BRANCHES}*"), format!("+{TAGS}*:{TAGS}*")],
            // With no prefix among the refspecs, the remote would list every ref that it has.
            Self::Commit(id) => vec![head, format!("+{id}:refs/prosedeps/{id}")],
        }
    }
}

#[derive(Debug)]
pub(super) enum Fault {
    Silent,
    Cut,
    Busy {
        status: u16,
        wait: Option<Duration>,
    },
    /// A page for people, such as a sign-in form, came where git's protocol was expected.
    WebPage,
    /// Only the system's git can do this, or say why it cannot be done.
    NeedsGit,
    /// The cache's repo is damaged, or uses another hash than the remote.
    Restart(gix::hash::Kind),
    Final(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

pub(super) struct Fetch<'a> {
    pub store: &'a Store,
    pub repo: &'a RepoId,
    pub url: &'a str,
    pub dir: &'a Path,
    pub want: &'a Want,
    pub transfer: &'a Transfer,
}

impl Fetch<'_> {
    /// The caller holds the repo's lock.
    pub fn run(&self) -> Result<()> {
        let cancel = self.store.cancel().clone();
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(RETRIES);
        let outcome = (|| self.attempt())
            .retry(pauses)
            .sleep(move |pause| _ = cancel.block_on(async { tokio::time::sleep(pause).await }))
            .when(|fault| match fault {
                Fault::Busy { wait, .. } => wait.is_none_or(|wait| wait <= LONGEST_PAUSE),
                other => matches!(other, Fault::Cut),
            })
            .notify(|fault, pause| {
                self.transfer.enter("waiting to retry");
                if let Fault::Busy { wait: Some(wait), .. } = fault {
                    self.store.cancel().block_on(async { tokio::time::sleep(wait.saturating_sub(pause)).await });
                }
            })
            .call();
        self.store.cancel().check()?;
        outcome.map_err(|fault| self.explain(fault))
    }

    fn attempt(&self) -> Result<(), Fault> {
        self.store.cancel().check()?;
        let mut outcome = self.by_any_means();
        // Once to make or mend the repo, and once more if the remote turns out to use SHA-256.
        for _ in 0..2 {
            let Err(Fault::Restart(hash)) = outcome else { break };
            cache::reset(self.dir, hash)?;
            outcome = self.by_any_means();
        }
        outcome
    }

    fn by_any_means(&self) -> Result<(), Fault> {
        let repository = objects::open(self.dir).map_err(|_| Fault::Restart(gix::hash::Kind::Sha1))?;
        let outcome = match self.store.config()?.route(self.url) {
            Route::Http(url) => self.over_http(&repository, url),
            Route::Local(url) => match blocking_io::file::connect(url.path.clone(), Protocol::V2, false) {
                Ok(transport) => self.with_gix(&repository, url, transport),
                Err(_) => Err(Fault::NeedsGit),
            },
            Route::SystemGit => Err(Fault::NeedsGit),
        };
        self.store.cancel().check()?;
        match outcome {
            Err(Fault::NeedsGit) => system::fetch(self, repository.object_hash()),
            // git may get past it with credentials; if not, it takes a page with no refs for an empty repo.
            Err(Fault::WebPage) => system::fetch(self, repository.object_hash()).map_err(|fault| match fault {
                Fault::Final(error) if error.kind == Kind::Absent => Fault::WebPage,
                other => other,
            }),
            other => other,
        }
    }

    fn over_http(&self, repository: &gix::Repository, url: gix::Url) -> Result<(), Fault> {
        let http = Pooled::new(self.store.http_client()?.ok_or(Fault::NeedsGit)?, self.store.cancel().clone());
        let transport = blocking_io::http::Transport::new_http(http.clone(), url.clone(), Protocol::V2, false);
        self.with_gix(repository, url, transport).map_err(|fault| http.take_fault().unwrap_or(fault))
    }

    fn with_gix(
        &self,
        repository: &gix::Repository,
        url: gix::Url,
        transport: impl blocking_io::Transport,
    ) -> Result<(), Fault> {
        let fault = |error: gix::Error| match super::disk_fault(&error) {
            Some(error) => Fault::Final(error),
            None if super::describe(&error).contains("not our ref") => self.absent().into(),
            None => Fault::NeedsGit,
        };
        let refspecs = self.want.refspecs();
        let remote = repository.remote_at_without_url_rewrite(url).map_err(fault)?.with_fetch_tags(Tags::None);
        let remote = remote.with_refspecs(refspecs.iter().map(String::as_str), Direction::Fetch).map_err(fault)?;
        let mut progress = self.transfer.counters.add_child("fetch");
        let connection = remote.to_connection_with_transport(transport).with_credentials(|_| Ok(None));
        let prepared = connection.prepare_fetch(&mut progress, Default::default()).map_err(fault)?;

        let map = prepared.ref_map();
        if map.object_hash != repository.object_hash() {
            return Err(Fault::Restart(map.object_hash));
        }
        let born = map.mappings.iter().filter(|mapping| mapping.remote.as_id().is_some());
        let listed: std::collections::HashSet<_> = born.filter_map(|mapping| mapping.local.clone()).collect();
        if listed.is_empty() {
            return Err(self.absent().into());
        }
        self.transfer.enter("negotiating");
        prepared.receive(&mut progress, self.store.cancel().flag()).map_err(fault)?;

        let mut stale = Vec::from_iter(repository.find_reference(HEAD_REF));
        let references = repository.references().map_err(fault)?;
        for prefix in [BRANCHES, TAGS].into_iter().filter(|_| *self.want == Want::Refs) {
            stale.extend(references.prefixed(prefix).map_err(fault)?.flatten());
        }
        stale
            .iter()
            .filter(|reference| !listed.contains(reference.name().as_bstr()))
            .try_for_each(|reference| reference.delete())
            .map_err(fault)
    }

    /// The remote answered, and does not have what is wanted.
    pub fn absent(&self) -> Error {
        match self.want {
            Want::Commit(id) => no_such_commit(self.repo, id),
            Want::Head | Want::Refs => no_head(self.repo),
        }
    }

    fn explain(&self, fault: Fault) -> Error {
        let cannot = |why: String| Error::new(format!("Cannot fetch {}: {why}", self.repo));
        let seconds = self.store.settings().silence.as_secs_f64();
        match fault {
            Fault::Silent => cannot(format!("the host was silent for {seconds} s"))
                .hint("Check the network, or raise PROSEDEPS_HTTP_TIMEOUT."),
            Fault::Cut => cannot(format!("the transfer was cut short, {} times", RETRIES + 1))
                .hint("Check the network, then try again."),
            Fault::Busy { status, wait: Some(wait) } => {
                cannot(format!("the host answered HTTP {status} and asks to wait {} s", wait.as_secs()))
                    .hint("Try again later.")
            }
            Fault::Busy { status, wait: None } => {
                cannot(format!("the host keeps answering HTTP {status}")).hint("Try again later.")
            }
            Fault::NeedsGit | Fault::Restart(_) => {
                cannot("git cannot store what the host sends".into()).hint("Try `git clone` on it, to see why.")
            }
            Fault::WebPage => cannot("the host answered with a web page, not with git".into())
                .hint("Sign in to the network or the host, or check the name."),
            Fault::Final(error) => error,
        }
    }
}

pub(super) fn no_such_commit(repo: &RepoId, id: &CommitId) -> Error {
    Error::new(format!("{repo} has no commit {id}")).kind(Kind::Absent).hint(format!(
        "Its history may have been rewritten. Correct the pin, or review a new one with `prosedeps update {repo}`."
    ))
}

pub(super) fn no_head(repo: &RepoId) -> Error {
    Error::new(format!("{repo} is empty, or its default branch does not exist"))
        .kind(Kind::Absent)
        .hint("Push a commit to its default branch, or remove the reference.")
}
