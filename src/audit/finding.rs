//! One problem that the audit found: where it is, how bad it is, and how to fix it.

use std::fmt;

use serde::Serialize;

use crate::model::PackageId;
use crate::text;
use crate::util::error::{Error, ErrorKind};

/// How many findings of one kind are listed for one file or package. The rest are only counted.
pub(super) const MAX_LISTED: usize = 20;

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
    /// Not checked, because `--offline` prevented a fetch.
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

/// Where a finding is reported. `file` is relative to the top of the repository, and line 1 is
/// used for a whole file.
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
            ErrorKind::Absent => "Use a ref or commit that exists on the remote.",
            _ => "Fix this error, then run the audit again.",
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

/// Keeps the worst findings, and adds the number of the others to the last one.
pub fn shortened(findings: Vec<Finding>) -> Vec<Finding> {
    shortened_with_omitted(findings, 0)
}

/// [`shortened`], where `omitted` further findings were only counted.
pub(super) fn shortened_with_omitted(mut findings: Vec<Finding>, omitted: usize) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity().status()));
    let omitted = omitted + findings.len().saturating_sub(MAX_LISTED);
    findings.truncate(MAX_LISTED);
    if omitted > 0
        && let Some(last) = findings.last_mut()
    {
        let more = text::count(omitted, "more finding");
        last.details.push(format!("And {more} of this kind"));
    }
    findings
}
