//! What a format is told of a write, what it answers, and the one rule for the user's edits.

use std::path::PathBuf;

use super::transaction::Transaction;
use crate::git::Store;
use crate::model::{CommitId, Goal, PackageId, Request};
use crate::util::error::{Error, Result, Warning};

/// How many pieces of work are named for one package.
const MOST_LISTED: usize = 5;

#[derive(Clone, Copy)]
pub struct WriteContext<'a> {
    pub store: &'a Store,
    pub request: &'a Request,
    /// `--force`.
    pub force: bool,
    /// For an undo: what the writes that it takes back had replaced in this project, oldest first.
    pub kept: &'a [Kept],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kept {
    /// Where it stood.
    pub path: PathBuf,
    pub kept_at: PathBuf,
    /// What its package was pinned at.
    pub pin: Option<CommitId>,
}

/// How an installed package stands to a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Its pin moves or goes.
    Moves,
    /// Its pin stays, and is not what is installed.
    OffItsPin,
    OnItsPin,
}

/// What becomes of the user's work in an installed package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The package is left as it is.
    Stays,
    /// Nothing is written.
    Blocks,
    /// It is replaced, and kept for an undo.
    Replaced,
}

impl WriteContext<'_> {
    /// Only `install` is there to put right what no plan shows. Any other command leaves alone what it does not move.
    pub fn fate_of_work(&self, standing: Standing) -> Fate {
        let is_install = self.request.goal == Goal::Install;
        match standing {
            Standing::OffItsPin | Standing::OnItsPin if !is_install => Fate::Stays,
            _ if self.force => Fate::Replaced,
            Standing::OnItsPin => Fate::Stays,
            Standing::Moves | Standing::OffItsPin => Fate::Blocks,
        }
    }

    pub fn is_undo(&self) -> bool {
        matches!(self.request.goal, Goal::Restore(_))
    }
}

/// The user's work in one installed package.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Work {
    /// Where it is, from the project's root.
    pub place: String,
    /// One line for each piece.
    pub pieces: Vec<String>,
    /// Those of the pieces that have a diff to show. Empty in a write, which shows none.
    pub files: Vec<EditedFile>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EditedFile {
    pub path: PathBuf,
    /// The path in the package's repo of the file that it would be without the edit.
    pub original: Option<String>,
}

/// What becomes of the user's edits when their package moves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Carry {
    /// They would be replaced.
    #[default]
    Never,
    /// They are merged into the new version.
    Merged,
    /// They are merged, but for those in these files.
    Collides(Vec<String>),
}

impl Work {
    pub fn listed(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.pieces.iter().take(MOST_LISTED).cloned().collect();
        if self.pieces.len() > MOST_LISTED {
            lines.push(format!("and {} more", self.pieces.len() - MOST_LISTED));
        }
        lines
    }

    pub fn stays(&self) -> Warning {
        let warning = Warning::new(format!("{} is edited, and stays as it is", self.place));
        warning
            .details(self.listed())
            .hint("`prosedeps install --force` replaces it.")
    }
}

/// Fails if there is any.
pub fn refuse_to_lose(work: &[Work]) -> Result<()> {
    if work.is_empty() {
        return Ok(());
    }
    let places: Vec<_> = work.iter().map(|work| work.place.as_str()).collect();
    let error = Error::new(format!("Work in {} would be lost", places.join(", ")));
    let hint = "Save it elsewhere, skip that package, or pass --force, which keeps a copy for `prosedeps undo`.";
    Err(error.details(work.iter().flat_map(Work::listed)).hint(hint))
}

/// Takes the steps of one format's part of a write, and gives what there is to say about them.
pub type Perform<'a> = Box<dyn FnOnce(&mut Transaction<'_>) -> Result<Vec<Warning>> + 'a>;

/// One format's part of a write, of which nothing has been done.
#[derive(Default)]
pub struct Prepared<'a> {
    pub outcome: Applied,
    /// The work that [blocks](Fate::Blocks) the write.
    pub blocking: Vec<Work>,
    /// `None` where there is nothing to do beyond the plan's edits.
    pub perform: Option<Perform<'a>>,
}

/// What a write does on disk.
#[derive(Debug, Default)]
pub struct Applied {
    pub installed: Vec<PackageId>,
    pub removed: Vec<PackageId>,
    pub warnings: Vec<Warning>,
}

impl Applied {
    pub fn is_idle(&self) -> bool {
        self.installed.is_empty() && self.removed.is_empty()
    }

    pub fn absorb(&mut self, other: Self) {
        self.installed.extend(other.installed);
        self.removed.extend(other.removed);
        self.warnings.extend(other.warnings);
    }
}
