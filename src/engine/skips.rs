//! The bumps that a person skipped, which start skipped again for as long as the same commit is on offer.

use serde::{Deserialize, Serialize};

use super::{Engine, examiner::Examined, row::Row};
use crate::{
    disk,
    error::{IoContext, Result},
    model::CommitId,
    project::record::{self, Owner},
};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Skip {
    owner: Owner,
    package: String,
    commit: CommitId,
}

impl Engine {
    pub(super) fn skip_of(&self, row: &Row) -> Option<Skip> {
        let owner = self.owner(self.project(row.package().format));
        Some(Skip { owner, package: row.package().to_string(), commit: row.change.proposed.clone()? })
    }

    /// With none to be read, each row starts as it would have, and still needs its `w`.
    pub(super) fn remembered_skips(&self) -> Vec<Skip> {
        record::read_json(&self.workspace.skips()).ok().flatten().unwrap_or_default()
    }

    pub(super) fn remember_skips(&self, examined: &Examined) -> Result<()> {
        let before = self.remembered_skips();
        let mut after = self.remembered_skips();
        for row in examined.rows() {
            let Some(skip) = self.skip_of(row) else { continue };
            after.retain(|other| (&other.owner, &other.package) != (&skip.owner, &skip.package));
            if row.change.is_skipped() && row.change.proposed != row.change.from {
                after.push(skip);
            }
        }
        if after == before {
            return Ok(());
        }
        let path = self.workspace.skips();
        let json = serde_json::to_vec(&after).map_err(std::io::Error::from).doing("write", &path)?;
        disk::create_parent(&path)?;
        disk::replace(&path, Some(&json))
    }
}
