//! The checks that an audit runs, with their names and descriptions.

use serde::Serialize;

/// In the order of the report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckId {
    ManifestParse,
    LockfileExists,
    NoLockInPackage,
    RefConsistency,
    NoOrphanedPackages,
    DepsIgnored,
    TargetsExist,
    NoCycles,
    DeployedFilesPresent,
    ContentIntegrity,
    Drift,
    HiddenCharacters,
    RefsExist,
}

impl CheckId {
    pub fn name(self) -> &'static str {
        match self {
            Self::ManifestParse => "manifest-parse",
            Self::LockfileExists => "lockfile-exists",
            Self::NoLockInPackage => "no-lock-in-package",
            Self::RefConsistency => "ref-consistency",
            Self::NoOrphanedPackages => "no-orphaned-packages",
            Self::DepsIgnored => "deps-ignored",
            Self::TargetsExist => "targets-exist",
            Self::NoCycles => "no-cycles",
            Self::DeployedFilesPresent => "deployed-files-present",
            Self::ContentIntegrity => "content-integrity",
            Self::Drift => "drift",
            Self::HiddenCharacters => "hidden-characters",
            Self::RefsExist => "refs-exist",
        }
    }

    /// What is true when the check passes.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::ManifestParse => "The manifest and each of its dependencies are valid",
            Self::LockfileExists => "An install root with dependencies has a readable lockfile",
            Self::NoLockInPackage => "A package has no lockfile of its own",
            Self::RefConsistency => "The lockfile pins every dependency at the requested version",
            Self::NoOrphanedPackages => "The lockfile has no unused entries",
            Self::DepsIgnored => "Git ignores the clones in deps/",
            Self::TargetsExist => "Every referenced file exists in the pinned commit",
            Self::NoCycles => "There are no dependency cycles",
            Self::DeployedFilesPresent => "Every file that apm deployed exists",
            Self::ContentIntegrity => {
                "Deployed files match their hashes, and contain no hidden text"
            }
            Self::Drift => "Installed files and recorded hashes match the pinned commit",
            Self::HiddenCharacters => "No file contains invisible text",
            Self::RefsExist => "Every ref and pinned commit exists on its remote",
        }
    }

    /// Why it matters.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::ManifestParse => "An invalid entry is neither installed nor checked.",
            Self::LockfileExists => {
                "Without one, each install takes whatever the remote has that day."
            }
            Self::NoLockInPackage => {
                "Projects that install a package use their own lockfile, so this one is misleading."
            }
            Self::RefConsistency => {
                "Otherwise the next install moves a pin that nobody has reviewed."
            }
            Self::NoOrphanedPackages => {
                "A pin that nothing requires is still installed for the agent."
            }
            Self::DepsIgnored => "A committed clone becomes a submodule without a URL.",
            Self::TargetsExist => {
                "A reference to a missing file fails only when an agent follows it."
            }
            Self::NoCycles => "Dependencies that form a cycle cannot be installed.",
            Self::DeployedFilesPresent => {
                "Otherwise the agent runs without some of its instructions."
            }
            Self::ContentIntegrity => {
                "The agent follows the deployed file, whatever the lockfile says."
            }
            Self::Drift => "Otherwise an agent reads something other than what was reviewed.",
            Self::HiddenCharacters => {
                "A model reads such characters, but a reviewer does not see them."
            }
            Self::RefsExist => {
                "A machine with an empty cache cannot install what the remote no longer has."
            }
        }
    }
}

impl Serialize for CheckId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
