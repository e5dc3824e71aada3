//! Diffs as documents. Making one runs git.

use ratatui::text::Span;

use crate::engine::{Engine, read_files};
use crate::examine::content::Content;
use crate::examine::diff::Patch;
use crate::examine::{FileReport, FileStatus, Report};
use crate::model::{CommitId, PackageId, Plan};
use crate::project::Work;
use crate::text;
use crate::tui::document::{Document, FileEntry, Place};
use crate::tui::theme;
use crate::tui::theme::span;
use crate::util::disk;
use crate::util::error::Result;

/// The lines of diff that follow a row's facts.
const GLIMPSE: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The start of the files in use, below other text in a pane.
    Glimpse,
    Used,
    All,
}

pub struct Diff<'a> {
    pub engine: &'a Engine,
    pub package: &'a PackageId,
    pub report: &'a Report,
    pub extent: Extent,
    pub opens_at: Option<&'a Place>,
    /// Fails once nobody waits for the document.
    pub is_wanted: &'a dyn Fn() -> Result<()>,
}

/// One file's part of a diff.
struct Section<'a> {
    mark: Span<'static>,
    path: Span<'static>,
    status: String,
    lines: Option<(usize, usize)>,
    patch: &'a Patch,
}

impl Diff<'_> {
    pub fn add_to(&self, document: &mut Document) -> Result<()> {
        let most = if self.extent == Extent::Glimpse {
            GLIMPSE
        } else {
            usize::MAX
        };
        let is_asked_for = |file: &FileReport| {
            self.opens_at
                .is_some_and(|place| place.file == file.change.path())
        };
        let is_shown = |file: &&FileReport| {
            self.extent == Extent::All || file.used || file.flagged || is_asked_for(file)
        };
        let changed: Vec<_> = self.report.files.iter().filter(is_shown).collect();
        let folded = self.report.files.len() - changed.len();
        let shown: Vec<_> = changed
            .iter()
            .copied()
            .chain(&self.report.newly_used)
            .collect();
        let patches = self.patches(&shown, most)?;

        let end = document.paragraphs.len().saturating_add(most);
        for (number, (file, patch)) in shown.iter().zip(&patches).enumerate() {
            let mut section = section(file, patch);
            if number >= changed.len() {
                section.mark = span("U", theme::ACCENT);
                section.status = "unchanged, and in use from now on".into();
            }
            add_section(
                document,
                section,
                self.opens_at.filter(|_| is_asked_for(file)),
            );
        }
        if document.paragraphs.len() > end || patches.len() < shown.len() {
            document.paragraphs.truncate(end);
            document.say("… d opens the whole diff", theme::DIM);
        } else if folded > 0 {
            let files = text::count(folded, "file");
            let key = if self.extent == Extent::Glimpse {
                "d, then a,"
            } else {
                "a"
            };
            document.gap();
            let (mark, path) = (
                span("▸", theme::DIM),
                span(format!("{files} not used"), theme::DIM),
            );
            document.files.push(FileEntry {
                mark,
                path,
                lines: None,
                start: document.paragraphs.len(),
            });
            document.say(
                format!("▸ {files} that your project does not use; {key} unfolds"),
                theme::DIM,
            );
        }
        Ok(())
    }

    /// Those of `files`, until they have about `most` lines.
    fn patches(&self, files: &[&FileReport], most: usize) -> Result<Vec<Patch>> {
        read_files(self.engine.store(), self.package, self.report, |objects| {
            let mut patches = Vec::new();
            let mut lines = 0;
            for file in files {
                if lines >= most {
                    break;
                }
                (self.is_wanted)()?;
                let patch = Patch::of(objects, &file.change)?;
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

/// With git's letter for what became of the file.
fn section<'a>(file: &FileReport, patch: &'a Patch) -> Section<'a> {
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
    }
}

fn add_section(document: &mut Document, section: Section<'_>, opens_at: Option<&Place>) {
    /// Lines above the one that is asked for.
    const CONTEXT: usize = 2;
    let Section {
        mark,
        path,
        status,
        lines,
        patch,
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

    let highest = patch
        .hunks
        .iter()
        .flat_map(|hunk| &hunk.lines)
        .map(|line| line.number)
        .max()
        .unwrap_or(0);
    let digits = highest.to_string().len().max(2);
    for hunk in &patch.hunks {
        document.hunks.push(document.paragraphs.len());
        document.push(
            span(" ".repeat(digits + 1), theme::PLAIN),
            [span(&hunk.header, theme::DIM)],
        );
        for line in &hunk.lines {
            let (style, mut gutter_style) = match line.sign {
                '+' => (theme::GOOD, theme::GOOD),
                '-' => (theme::BAD, theme::BAD),
                _ => (theme::PLAIN, theme::DIM),
            };
            if line.sign != '-' && opens_at.is_some_and(|place| place.line == Some(line.number)) {
                document.opens_at =
                    Some(document.paragraphs.len().saturating_sub(CONTEXT).max(start));
                gutter_style = theme::MATCH;
            }
            let gutter = span(
                format!("{:>digits$} {} ", line.number, line.sign),
                gutter_style,
            );
            let piece = |(changed, text): &(bool, String)| {
                span(text, if *changed { style.reversed() } else { style })
            };
            document.push(gutter, line.pieces.iter().map(piece));
        }
    }
}

fn add_texts(
    document: &mut Document,
    mark: Span<'static>,
    path: &str,
    status: &str,
    old: &str,
    new: &str,
) {
    let lines = Some(crate::examine::diff::count(old, new));
    let section = Section {
        mark,
        path: span(path, theme::PLAIN),
        status: status.into(),
        lines,
        patch: &Patch::between(old, new),
    };
    add_section(document, section, None);
}

/// The user's edits, against the pinned files.
pub fn add_work(
    document: &mut Document,
    engine: &Engine,
    package: &PackageId,
    pin: &CommitId,
    work: &Work,
) {
    const MOST_FILES: usize = 20;
    let Some(repo) = package.repo() else { return };
    let root = engine.project(package.format).root();
    for file in work.files.iter().take(MOST_FILES) {
        let name = disk::relative(&file.path, root);
        let texts = || -> Result<[String; 2]> {
            let pinned = engine.store().read(repo, &[pin], |objects| {
                let entry = file
                    .original
                    .as_ref()
                    .map(|path| objects.entry(pin, path))
                    .transpose()?
                    .flatten();
                entry.map_or(Ok(Vec::new()), |entry| objects.bytes(&entry))
            })?;
            let edited = disk::read(&file.path)?.unwrap_or_default();
            Ok([pinned, edited].map(|bytes| Content::of(&name, &bytes).text().to_owned()))
        };
        match texts() {
            Ok([old, new]) => add_texts(
                document,
                span("E", theme::BAD),
                &name,
                "your edit",
                &old,
                &new,
            ),
            Err(error) => document.problem("✗ ", theme::BAD, &error),
        }
    }
}

/// The lock, and whatever else the plan writes.
pub fn add_edits(document: &mut Document, plan: &Plan) {
    let changing: Vec<_> = plan.edits.iter().filter(|edit| edit.changes()).collect();
    for edit in &changing {
        let [old, new] = [&edit.before, &edit.after]
            .map(|bytes| text::redact(&text::decode(bytes.as_deref().unwrap_or_default())));
        add_texts(
            document,
            span("M", theme::WARN),
            &edit.path.display().to_string(),
            "",
            &old,
            &new,
        );
    }
    if !plan.errors.is_empty() {
        document.say(
            "No lock can be written while the plan has errors.",
            theme::DIM,
        );
    } else if changing.is_empty() {
        document.say("With these decisions the lock stays as it is.", theme::DIM);
    }
}
