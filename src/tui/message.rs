//! What passes between the state and the world.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, mpsc},
};

use super::{document::Document, picker::Item, review::Planned};
use crate::{
    engine::{Decisions, Remote, Row},
    error::{Error, Result},
    git::Progress,
    model::{CommitId, Goal, Graph, PackageId, Plan, RepoId},
    project::{Applied, Presence},
};

/// Tells the answer to the newest request from stale ones.
pub type Ticket = u64;

/// The project as it is on disk.
pub struct Loaded {
    pub plan: Plan,
    pub presence: BTreeMap<PackageId, Presence>,
    pub roots: BTreeMap<PackageId, PathBuf>,
}

pub enum Message {
    Input(crossterm::event::Event),
    Progress(Vec<Progress>),
    Loaded(Ticket, Result<Box<Loaded>>),
    Remote(Ticket, PackageId, Result<Remote>),
    /// What the audit has against each package, or against a project.
    Findings(Ticket, BTreeMap<PackageId, Vec<Finding>>),
    /// The graph so far, while a plan is made.
    Growing(Ticket, Graph),
    Planned(Ticket, Result<Box<Planned>>),
    Written(Result<Applied>),
    Held(Result<String>),
    Document(Ticket, Result<Document>),
    Items(Ticket, Result<Vec<Item>>),
    Edited(Result<()>),
    Output(String),
    /// git wants the terminal: answer on `go`, and take it back when `done` closes.
    Prompt {
        repo: RepoId,
        go: mpsc::Sender<()>,
        done: mpsc::Receiver<()>,
    },
}

pub struct Finding {
    pub failed: bool,
    pub problem: Error,
}

pub enum Effect {
    Work(Job),
    Edit(PathBuf),
    Interrupt,
}

pub enum Job {
    /// Read the project from disk, then ask the remotes; with `afresh`, also those that have answered.
    Load {
        ticket: Ticket,
        afresh: bool,
    },
    /// Start on a goal; with `None`, on an undo.
    Plan(Ticket, Option<Goal>),
    Replan(Ticket, Arc<Planned>, Decisions),
    Write(Arc<Planned>),
    Hold(PackageId, bool),
    Commits(Ticket, Box<Row>),
    Contracts(Ticket, PackageId, CommitId),
    /// Only the newest of these is worked on.
    Read(Ticket, Box<Reading>),
}

#[derive(Clone)]
pub enum Reading {
    /// A row's facts, to be followed by the start of its diff.
    Detail(Document, Arc<Planned>, Box<Row>),
    Diff {
        source: DiffSource,
        all_files: bool,
    },
    Lock(Arc<Planned>),
    File(PackageId, CommitId, String),
}

#[derive(Clone)]
pub enum DiffSource {
    Row(Arc<Planned>, Box<Row>),
    /// From the pin to this commit.
    Pin(Arc<Graph>, PackageId, CommitId),
}
