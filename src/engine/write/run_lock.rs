//! The lock that lets one write run at a time, and recovery from a write that was killed.

use std::fs::{File, TryLockError};

use crate::formats;
use crate::install::deployed::DeployerState;
use crate::install::history::Owner;
use crate::install::workspace::Workspace;
use crate::install::{Installer, transaction};
use crate::util::disk;
use crate::util::error::{IoContext, Result, Warning};
use crate::util::sync::Cancel;

/// What to do, on opening a project, about a write that has not ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// Say so, and change nothing. For commands that only read.
    Report,
    /// Wait for it if it is still running, then finish it or roll it back.
    Wait,
}

/// Released when it is dropped, also for any child process that still has the file open.
pub struct RunLock(File);

impl Drop for RunLock {
    fn drop(&mut self) {
        // Closing the file releases it too, once every child has ended.
        self.0.unlock().ok();
    }
}

impl RunLock {
    pub fn wait_for(workspace: &Workspace, cancel: &Cancel) -> Result<Self> {
        disk::wait_for_lock(&workspace.run_lock(), cancel).map(Self)
    }

    pub fn take_if_free(workspace: &Workspace) -> Result<Option<Self>> {
        let path = workspace.run_lock();
        let file = disk::open_lock(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", &path),
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    pub fn recover(&self, workspace: &Workspace) -> Result<Vec<Warning>> {
        transaction::recover(workspace, &|owner| deployer_state(workspace, owner))
    }
}

pub fn recover(workspace: &Workspace, cancel: &Cancel, recovery: Recovery) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    for workspace in workspace.with_former() {
        if !disk::exists(&workspace.journal())? {
            continue;
        }
        if recovery == Recovery::Wait {
            warnings.extend(RunLock::wait_for(&workspace, cancel)?.recover(&workspace)?);
        } else {
            let warning = Warning::new("Another write is running, or was interrupted");
            let hint = "If none is running, `prosedeps install` finishes it or rolls it back.";
            warnings.push(warning.hint(hint));
        }
    }
    Ok(warnings)
}

/// `None` if the project cannot be opened. Then less is proved, and a rollback keeps more.
pub fn deployer_state(workspace: &Workspace, owner: &Owner) -> Option<DeployerState> {
    let format = formats::by_key(&owner.format)?;
    let project = format.open(&workspace.path(&owner.root)).ok()?;
    match project.installer() {
        Installer::Deployed(deployer) => Some(DeployerState::of(deployer)),
        Installer::Copies(_) | Installer::Clones(_) => None,
    }
}
