//! What an audit found. The gate's three guarantees are kept here, by what can be built:
//!
//! - A [`Check`] takes its status from its findings, and no finding means "waived". So the checks of
//!   [`Audited::root`] cannot be.
//! - The one waiver is made inside [`Audited::package`], which gives it the id itself.
//! - A [`Finding`] starts as a failure, and every error becomes one, whatever it says.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::model::{FormatId, PackageId};
use crate::text;
use crate::util::error::{Error, ErrorKind};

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
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ManifestParse => (
                "manifest-parse",
                "The manifest and each of its dependencies are well formed",
            ),
            Self::LockfileExists => (
                "lockfile-exists",
                "An install root with dependencies has a readable lock",
            ),
            Self::NoLockInPackage => ("no-lock-in-package", "A package carries no lock"),
            Self::RefConsistency => (
                "ref-consistency",
                "The lock pins every dependency at the version asked for",
            ),
            Self::NoOrphanedPackages => (
                "no-orphaned-packages",
                "The lock pins nothing that is not asked for",
            ),
            Self::DepsIgnored => ("deps-ignored", "Git ignores the clones in deps/"),
            Self::TargetsExist => ("targets-exist", "Every referenced file exists at its pin"),
            Self::NoCycles => (
                "no-cycles",
                "No dependencies require each other in a circle",
            ),
            Self::DeployedFilesPresent => (
                "deployed-files-present",
                "Every file that apm deployed is there",
            ),
            Self::ContentIntegrity => (
                "content-integrity",
                "Deployed files match their hashes, and hide no text",
            ),
            Self::Drift => (
                "drift",
                "What is installed or hashed is the content of the pinned commit",
            ),
            Self::HiddenCharacters => (
                "hidden-characters",
                "No file holds text that a person cannot see",
            ),
            Self::RefsExist => ("refs-exist", "The remote has every ref and pin"),
        }
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What holds when it passes.
    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    /// What is at stake when it does not.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::ManifestParse => "An entry that cannot be read is neither installed nor checked.",
            Self::LockfileExists => {
                "Without one, each install takes whatever the remote has that day."
            }
            Self::NoLockInPackage => {
                "Those who install a package use their own lock, so this one misleads."
            }
            Self::RefConsistency => {
                "Otherwise the next install moves a pin that nobody has reviewed."
            }
            Self::NoOrphanedPackages => {
                "A pin that nothing requires is still installed for the agent."
            }
            Self::DepsIgnored => "A clone that is committed is a submodule without an address.",
            Self::TargetsExist => {
                "A reference to a missing file fails only once an agent follows it."
            }
            Self::NoCycles => "A circle of requirements cannot be installed.",
            Self::DeployedFilesPresent => {
                "An agent works without the instructions that are missing."
            }
            Self::ContentIntegrity => {
                "An agent obeys the deployed file, whatever the lock says of it."
            }
            Self::Drift => "Otherwise an agent reads something other than what was reviewed.",
            Self::HiddenCharacters => "A model reads such characters, and a reviewer does not.",
            Self::RefsExist => "A fresh machine cannot install what the remote has lost.",
        }
    }
}

impl Serialize for CheckId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Waived,
    Warn,
    Skipped,
    Fail,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Waived => "waived",
            Self::Warn => "warn",
            Self::Skipped => "skipped",
            Self::Fail => "fail",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    /// Not checked, since `--offline` forbade the fetch.
    Offline,
    /// Not checked, for any other reason.
    Unchecked,
    Fail,
}

impl Severity {
    pub fn status(self) -> Status {
        match self {
            Self::Warn => Status::Warn,
            Self::Offline | Self::Unchecked => Status::Skipped,
            Self::Fail => Status::Fail,
        }
    }
}

/// A line of a file, named from the top of the repository. Line 1 stands for a whole file.
#[derive(Debug, Clone)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub package: Option<PackageId>,
}

impl Place {
    pub fn about(self, package: PackageId) -> Self {
        Self {
            package: Some(package),
            ..self
        }
    }

    pub fn fail(&self, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        Finding {
            message: text::redact(message.as_ref()),
            file: self.file.clone(),
            line: self.line.max(1),
            severity: Severity::Fail,
            details: Vec::new(),
            fix: text::redact(fix.as_ref()),
            package: self.package.clone(),
        }
    }

    pub fn warn(&self, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        self.fail(message, fix).into_warning()
    }

    pub fn unchecked(&self, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        Finding {
            severity: Severity::Unchecked,
            ..self.fail(message, fix)
        }
    }

    /// A failure, unless `--offline` is the cause.
    pub fn error(&self, error: &Error) -> Finding {
        let fallback = match error.kind {
            ErrorKind::Absent => "Name a ref or a commit that the remote has.",
            _ => "Put that right, then run the audit again.",
        };
        let finding = self.fail(&error.message, error.hint.as_deref().unwrap_or(fallback));
        let severity = if error.kind == ErrorKind::Offline {
            Severity::Offline
        } else {
            Severity::Fail
        };
        Finding {
            severity,
            ..finding.details(error.details.iter().cloned())
        }
    }

    /// The findings of a step, or its error as the one finding.
    pub fn or_error(&self, outcome: Result<Vec<Finding>, Error>) -> Vec<Finding> {
        outcome.unwrap_or_else(|error| vec![self.error(&error)])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    pub message: String,
    pub file: String,
    pub line: usize,
    severity: Severity,
    pub details: Vec<String>,
    pub fix: String,
    /// The node of the engine's graph that it concerns; `None` for the manifest's own files.
    #[serde(skip)]
    pub package: Option<PackageId>,
}

impl Finding {
    pub fn severity(&self) -> Severity {
        self.severity
    }

    pub fn into_warning(self) -> Self {
        Self {
            severity: Severity::Warn,
            ..self
        }
    }

    pub fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details
            .extend(lines.into_iter().map(|line| text::redact(&line)));
        self
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Check {
    id: CheckId,
    status: Status,
    findings: Vec<Finding>,
}

impl Check {
    pub fn new(id: CheckId, findings: impl IntoIterator<Item = Finding>) -> Self {
        let mut seen = HashSet::new();
        let mut findings: Vec<_> = findings
            .into_iter()
            .filter(|finding| seen.insert(finding.clone()))
            .collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity.status()));
        let status = findings
            .first()
            .map_or(Status::Pass, |worst| worst.severity.status());
        Self {
            id,
            status,
            findings,
        }
    }

    pub fn id(&self) -> CheckId {
        self.id
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// The worst come first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Root,
    Package,
}

/// All that is asked of a package.
pub struct PackageFindings {
    pub manifest: Vec<Finding>,
    pub declares_dependencies: bool,
    pub carried_lock: Option<Finding>,
    pub hidden: Vec<Finding>,
    /// `None` without `--online`.
    pub remote: Option<Vec<Finding>>,
}

/// One manifest, in its role.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Audited {
    pub path: String,
    pub format: FormatId,
    role: Role,
    checks: Vec<Check>,
    /// Its folder, absolute. For an install root, the engine's `Project::root`.
    #[serde(skip)]
    pub root: PathBuf,
}

impl Audited {
    pub fn root(path: String, format: FormatId, root: PathBuf, mut checks: Vec<Check>) -> Self {
        checks.sort_by_key(Check::id);
        Self {
            path,
            format,
            role: Role::Root,
            checks,
            root,
        }
    }

    pub fn package(path: String, format: FormatId, root: PathBuf, found: PackageFindings) -> Self {
        let mut checks = vec![Check::new(CheckId::ManifestParse, found.manifest)];
        if found.declares_dependencies {
            checks.push(Check {
                id: CheckId::LockfileExists,
                status: Status::Waived,
                findings: Vec::new(),
            });
        } else if checks[0].status != Status::Fail {
            checks.push(Check::new(CheckId::LockfileExists, None));
        }
        checks.extend(
            found
                .carried_lock
                .map(|lock| Check::new(CheckId::NoLockInPackage, [lock])),
        );
        checks.push(Check::new(CheckId::HiddenCharacters, found.hidden));
        checks.extend(
            found
                .remote
                .map(|remote| Check::new(CheckId::RefsExist, remote)),
        );
        Self {
            path,
            format,
            role: Role::Package,
            checks,
            root,
        }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    pub fn findings(&self) -> impl Iterator<Item = (CheckId, &Finding)> {
        self.checks
            .iter()
            .flat_map(|check| check.findings.iter().map(|finding| (check.id, finding)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Report {
    passed: bool,
    manifests: Vec<Audited>,
}

impl Report {
    pub(super) fn new(mut manifests: Vec<Audited>, ci: bool) -> Self {
        manifests.sort_by(|a, b| (&a.root, &a.path).cmp(&(&b.root, &b.path)));
        let passed = manifests
            .iter()
            .flat_map(Audited::findings)
            .all(|(_, finding)| match finding.severity {
                Severity::Warn | Severity::Offline => true,
                Severity::Unchecked => !ci,
                Severity::Fail => false,
            });
        Self { passed, manifests }
    }

    pub fn passed(&self) -> bool {
        self.passed
    }

    pub fn manifests(&self) -> &[Audited] {
        &self.manifests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_offline_error_is_less_than_a_failure() {
        let place = Place {
            file: "f".into(),
            line: 1,
            package: None,
        };
        let format = FormatId(&crate::model::FormatNames {
            rank: 0,
            key: "any",
            title: "Any",
            override_advice: "",
        });
        let passes = |finding: Finding, ci| {
            let checks = vec![Check::new(CheckId::Drift, [place.warn("w", "f"), finding])];
            Report::new(
                vec![Audited::root("f".into(), format, "/".into(), checks)],
                ci,
            )
            .passed()
        };
        for kind in [
            ErrorKind::Failed,
            ErrorKind::Cancelled,
            ErrorKind::Absent,
            ErrorKind::Merged,
            ErrorKind::Damaged,
        ] {
            assert!(
                !passes(place.error(&Error::new("e").kind(kind)), false),
                "{kind:?}"
            );
        }
        assert!(passes(
            place.error(&Error::new("e").kind(ErrorKind::Offline)),
            true
        ));
        assert!(
            passes(place.unchecked("u", "f"), false) && !passes(place.unchecked("u", "f"), true)
        );
    }
}
