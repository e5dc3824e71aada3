//! The bumps that a person skipped, which start skipped again for as long as the same commit is on offer.

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::plan::examiner::Examined;
use crate::engine::plan::row::Row;
use crate::install::history::Owner;
use crate::model::{CommitId, Decision};
use crate::util::disk;
use crate::util::error::Result;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Skip {
    owner: Owner,
    package: String,
    commit: CommitId,
}

impl Engine {
    pub(in crate::engine) fn skip_of(&self, row: &Row) -> Option<Skip> {
        let owner = self.owner(self.project(row.package().format).ok()?);
        Some(Skip {
            owner,
            package: row.package().to_string(),
            commit: row.change.proposed.clone()?,
        })
    }

    /// With none to be read, each row starts as it would have, and still needs its `w`.
    pub(in crate::engine) fn remembered_skips(&self) -> Vec<Skip> {
        let workspaces = self.workspace.with_former();
        let mut files = workspaces.iter().map(|workspace| workspace.skips());
        files
            .find_map(|file| disk::read_json(&file).ok().flatten())
            .unwrap_or_default()
    }

    pub(in crate::engine) fn remember_skips(&self, examined: &Examined) -> Result<()> {
        let before = self.remembered_skips();
        let mut after = self.remembered_skips();
        let request = examined.request();
        for row in examined.rows() {
            let is_skipped = request.decisions.get(row.package()) == Some(&Decision::Skip);
            let is_unasked = is_skipped && request.skipped_unasked.contains(row.package());
            let Some(skip) = self.skip_of(row).filter(|_| !is_unasked) else {
                continue;
            };
            after.retain(|other| (&other.owner, &other.package) != (&skip.owner, &skip.package));
            if is_skipped && row.change.is_skipped() && row.change.proposed != row.change.from {
                after.push(skip);
            }
        }
        if after == before {
            return Ok(());
        }
        let path = self.workspace.skips();
        let json = disk::to_json(&after, &path)?;
        disk::create_parent(&path)?;
        disk::replace(&path, Some(&json))
    }
}
