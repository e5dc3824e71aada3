//! Diffs as documents. Building one reads from git, so the worker does it.

use ratatui::text::Span;

use super::hunks::{self, Folding};
use crate::engine::{Engine, read_files};
use crate::examine::content::Content;
use crate::examine::diff::{LineCounts, Patch};
use crate::examine::{FileReport, FileStatus, Report};
use crate::install::{Carry, EditedFile, Work};
use crate::model::{PackageId, Plan};
use crate::text;
use crate::tui::document::{Document, FileEntry, FilePosition};
use crate::tui::theme;
use crate::tui::theme::span;
use crate::util::disk;
use crate::util::error::Result;

/// The length of the diff's preview in a pane.
const PREVIEW_LINES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DiffExtent {
    /// The start of the files in use, below other text in a pane.
    Preview,
    Used,
    /// Every file, with nothing folded.
    All,
}

impl DiffExtent {
    fn folding(self) -> Folding {
        match self {
            Self::Preview | Self::Used => Folding::On,
            Self::All => Folding::Off,
        }
    }
}

pub struct Diff<'a> {
    pub engine: &'a Engine,
    pub package: &'a PackageId,
    pub report: &'a Report,
    pub extent: DiffExtent,
    pub opens_at: Option<&'a FilePosition>,
    /// Fails once a newer request has replaced this one.
    pub check_cancelled: &'a dyn Fn() -> Result<()>,
}

/// One file's part of a diff.
struct Section<'a> {
    mark: Span<'static>,
    path: Span<'static>,
    status: String,
    lines: Option<LineCounts>,
    patch: &'a Patch,
    folding: Folding,
}

impl Diff<'_> {
    pub fn add_to(&self, document: &mut Document) -> Result<()> {
        let max_lines = if self.extent == DiffExtent::Preview {
            PREVIEW_LINES
        } else {
            usize::MAX
        };
        let mut files: Vec<_> = self
            .report
            .files
            .iter()
            .filter(|file| self.shows(file))
            .collect();
        let changed = files.len();
        let hidden = self.report.files.len() - changed;
        files.extend(&self.report.newly_used);
        let patches = self.patches(&files, max_lines)?;

        let end = document.paragraphs.len().saturating_add(max_lines);
        for (index, (file, patch)) in files.iter().zip(&patches).enumerate() {
            let mut section = section(file, patch, self.folding(file));
            if index >= changed {
                section.mark = span("U", theme::ACCENT);
                section.status = "unchanged, but newly used".into();
            }
            add_section(document, section, self.opens_in(file));
        }
        if document.paragraphs.len() > end || patches.len() < files.len() {
            document.paragraphs.truncate(end);
            document.add_line("… press d for the whole diff", theme::DIM);
        } else if hidden > 0 {
            self.add_hidden_files_note(document, hidden);
        }
        Ok(())
    }

    fn folding(&self, file: &FileReport) -> Folding {
        if file.flagged || self.opens_in(file).is_some() {
            return Folding::Off;
        }
        self.extent.folding()
    }

    /// Where the diff opens, if that is in this file.
    fn opens_in(&self, file: &FileReport) -> Option<&FilePosition> {
        self.opens_at
            .filter(|position| position.file == file.change.path())
    }

    fn shows(&self, file: &FileReport) -> bool {
        self.extent == DiffExtent::All || file.used || file.flagged || self.opens_in(file).is_some()
    }

    fn add_hidden_files_note(&self, document: &mut Document, count: usize) {
        let files = text::count(count, "file");
        let keys = if self.extent == DiffExtent::Preview {
            "d, then a"
        } else {
            "a"
        };
        document.gap();
        document.files.push(FileEntry {
            mark: span("▸", theme::DIM),
            path: span(format!("{files} not used"), theme::DIM),
            lines: None,
            start: document.paragraphs.len(),
        });
        let note = format!("▸ {files} that your project does not use (press {keys} to show)");
        document.add_line(note, theme::DIM);
    }

    /// The patches of the first of `files`, until there are about `max_lines` lines.
    fn patches(&self, files: &[&FileReport], max_lines: usize) -> Result<Vec<Patch>> {
        read_files(self.engine.store(), self.package, self.report, |objects| {
            let mut patches = Vec::new();
            let mut lines = 0;
            for file in files {
                if lines >= max_lines {
                    break;
                }
                (self.check_cancelled)()?;
                let patch = match self.folding(file) {
                    Folding::On => Patch::folded_of(objects, &file.change)?,
                    Folding::Off => Patch::of(objects, &file.change)?,
                };
                lines += 1 + patch
                    .hunks
                    .iter()
                    .map(|hunk| hunk.lines.len())
                    .sum::<usize>();
                patches.push(patch);
            }
            Ok(patches)
        })
    }
}

/// The mark is git's status letter.
fn section<'a>(file: &FileReport, patch: &'a Patch, folding: Folding) -> Section<'a> {
    let (letter, style) = match file.status() {
        FileStatus::Added => ("A", theme::GOOD),
        FileStatus::Removed => ("D", theme::BAD),
        FileStatus::Renamed => ("R", theme::WARN),
        FileStatus::Modified => ("M", theme::WARN),
    };
    let mark = if file.flagged {
        span(format!("{letter}!"), theme::BAD.bold())
    } else {
        span(letter, style)
    };
    let status = match (file.status(), &file.change.old) {
        (FileStatus::Renamed, Some(old)) => format!("renamed from {}", old.path),
        (status, _) => status.word().to_owned(),
    };
    let path = span(
        file.change.path(),
        if file.used { theme::PLAIN } else { theme::DIM },
    );
    Section {
        mark,
        path,
        status,
        lines: file.lines,
        patch,
        folding,
    }
}

fn add_section(document: &mut Document, section: Section<'_>, opens_at: Option<&FilePosition>) {
    let Section {
        mark,
        path,
        status,
        lines,
        patch,
        folding,
    } = section;
    document.gap();
    let start = document.paragraphs.len();
    document.push(
        span("━━ ", theme::ACCENT),
        [
            span(&path.content, theme::BOLD),
            span(format!("  {status}"), theme::DIM),
        ],
    );
    document.files.push(FileEntry {
        mark,
        path,
        lines,
        start,
    });
    if opens_at.is_some() {
        document.opens_at = Some(start);
    }
    for remark in &patch.remarks {
        document.push(span("   ", theme::PLAIN), [span(remark, theme::WARN)]);
    }
    let opening_line = opens_at.and_then(|position| position.line);
    hunks::add(document, patch, folding, opening_line);
}

/// A file that is in no commit, such as an edited one or the lockfile.
struct LocalFile<'a> {
    mark: Span<'static>,
    path: &'a str,
    status: &'a str,
    old: &'a str,
    new: &'a str,
}

fn add_local_file(document: &mut Document, file: LocalFile<'_>, folding: Folding) {
    let LocalFile { path, old, new, .. } = file;
    let patch = match folding {
        Folding::On => Patch::folded(path, old, new),
        Folding::Off => Patch::between(old, new),
    };
    let section = Section {
        mark: file.mark,
        path: span(path, theme::PLAIN),
        status: file.status.into(),
        lines: Some(crate::examine::diff::count(old, new)),
        patch: &patch,
        folding,
    };
    add_section(document, section, None);
}

/// The user's edits, against the pinned files.
pub fn add_work(document: &mut Document, work: &Work, extent: DiffExtent) {
    const MOST_FILES: usize = 20;
    // Changes that are kept are in the row's pane. They are no part of the update that is read.
    let is_shown = match extent {
        DiffExtent::Preview => work.carry != Carry::Reformatted,
        DiffExtent::Used => work.carry.collides(),
        DiffExtent::All => true,
    };
    if !is_shown {
        return;
    }
    let is_worth_reading =
        |file: &&EditedFile| extent == DiffExtent::All || !file.is_only_reformatted();
    for file in work.files.iter().filter(is_worth_reading).take(MOST_FILES) {
        let edited = match disk::read(&file.path) {
            Ok(bytes) => bytes.unwrap_or_default(),
            Err(error) => {
                document.error(&error);
                continue;
            }
        };
        let (old, new) = (
            Content::of(&file.name, &file.original),
            Content::of(&file.name, &edited),
        );
        let file = LocalFile {
            mark: span("E", theme::BAD),
            path: &file.name,
            status: "local changes",
            old: old.text(),
            new: new.text(),
        };
        add_local_file(document, file, extent.folding());
    }
}

/// The diff of the lockfile, and of any manifest that the plan writes.
pub fn add_edits(document: &mut Document, plan: &Plan) {
    let changing: Vec<_> = plan.edits.iter().filter(|edit| edit.changes()).collect();
    for edit in &changing {
        let file = LocalFile {
            mark: span("M", theme::WARN),
            path: &disk::with_slashes(&edit.path),
            status: "",
            old: &without_secrets(edit.before.as_deref()),
            new: &without_secrets(edit.after.as_deref()),
        };
        add_local_file(document, file, Folding::Off);
    }
    if !plan.errors.is_empty() {
        document.add_line(
            "The lockfile cannot be written until the errors are fixed.",
            theme::DIM,
        );
    } else if changing.is_empty() {
        document.add_line(
            "With these decisions, the lockfile does not change.",
            theme::DIM,
        );
    }
}

fn without_secrets(file: Option<&[u8]>) -> String {
    text::redact(&text::decode(file.unwrap_or_default()))
}
