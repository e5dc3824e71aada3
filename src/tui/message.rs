//! What passes between the state and the world.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use super::browse::{Finding, Loaded};
use super::document::{Document, Place};
use super::pane::diff::Extent;
use super::picker::Item;
use super::planned::Planned;
use super::scene::Scene;
use crate::engine::{Changes, Decisions, Remote};
use crate::git::{Progress, Tally};
use crate::model::{Candidate, CommitId, Graph, PackageId, RepoId, Request};
use crate::project::Applied;
use crate::util::error::Result;

/// Tells the answer to the newest request from stale ones.
pub type Ticket = u64;

/// What is going on behind the screen.
#[derive(Default, PartialEq)]
pub struct Pulse {
    pub fetches: Vec<Progress>,
    pub tally: Tally,
    /// How many changes are examined, of how many.
    pub examined: Option<(usize, usize)>,
}

pub enum Message {
    Input(crossterm::event::Event),
    Pulse(Pulse),
    Loaded(Ticket, Result<Box<Loaded>>),
    Remote(Ticket, PackageId, Result<Remote>),
    /// What the audit has against each package, or against a project.
    Findings(Ticket, BTreeMap<PackageId, Vec<Finding>>),
    /// The graph so far, while it is loaded or planned.
    Growing(Ticket, Graph),
    /// With the decisions that it was made from; none where there is nothing to decide.
    Planned(Ticket, Result<(Arc<Planned>, Option<Decisions>)>),
    Written(Result<Applied>),
    Held(Result<String>),
    Document(Ticket, Result<Document>),
    Items(Ticket, Result<Vec<Item>>),
    Edited(Result<()>),
    /// Something for the status line.
    Said(Result<String>),
    /// A line from another program, or a notice, for the scrollback.
    Output(String),
    /// git wants the terminal: answer on `go`, and take it back when `done` closes.
    Prompt {
        repo: RepoId,
        go: mpsc::Sender<()>,
        done: mpsc::Receiver<()>,
    },
}

pub enum Effect {
    Work(Box<Job>),
    Edit(PathBuf),
    Copy(String),
    Suspend,
    Interrupt,
}

/// Which answers of the remotes are asked for again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refetch {
    Nothing,
    Failed,
    All,
}

#[derive(Clone)]
pub enum Aim {
    Request(Request),
    Undo,
}

pub enum Job {
    /// Read the project from disk, then ask the remotes.
    Load(Ticket, Refetch),
    Plan(Ticket, Aim),
    Replan(Ticket, Arc<Planned>, Decisions, Refetch),
    Show(Ticket, Changes),
    Write(Arc<Planned>, Decisions),
    Hold(PackageId),
    Unhold(PackageId),
    Commits(Ticket, Box<CommitList>),
    /// At that commit, or else at the remote's HEAD.
    Contents(Ticket, Scene, PackageId, Option<CommitId>),
    /// Only the newest of these is worked on.
    Read(Ticket, Box<Reading>),
    OpenUrl(String),
}

pub struct CommitList {
    pub scene: Scene,
    pub package: PackageId,
    pub pin: Option<CommitId>,
    /// The newest commit that is known to be on offer.
    pub tip: Option<CommitId>,
    pub preselected: Option<CommitId>,
    pub candidates: Vec<Candidate>,
}

#[derive(Clone)]
pub enum Reading {
    /// The facts of the row with that index, to be followed by its details and the start of its diff.
    Row(Document, Arc<Planned>, usize),
    Diff {
        source: DiffSource,
        extent: Extent,
        opens_at: Option<Place>,
    },
    Lock(Arc<Planned>),
    /// What taking a commit in place of the pin would mean.
    Choice(Scene, PackageId, CommitId),
    Rendered(FileAt),
    Source(FileAt),
}

#[derive(Clone)]
pub struct FileAt {
    pub scene: Scene,
    pub package: PackageId,
    pub commit: CommitId,
    pub path: String,
    pub reference: String,
}

#[derive(Clone)]
pub enum DiffSource {
    /// The row with that index.
    Row(Arc<Planned>, usize),
    /// From the pin to this commit.
    Pin(Scene, PackageId, CommitId),
    /// This commit alone.
    Commit(Scene, PackageId, CommitId),
}
