//! Styled lines for a pager: diffs, contracts, help. All text is made visible on its way in.

use ratatui::{
    style::Style,
    text::{Line, Span},
};

use super::{
    keys::{self, Mode},
    view::theme::{self, span},
};
use crate::{
    engine::{Engine, read_files},
    error::{Error, Result},
    examine::{FileReport, FileStatus, Report, diff::Patch},
    model::{PackageId, Plan},
    text,
};

/// A longer line goes on in the next, so that drawing a screen never has more than this to wrap.
const LONGEST_LINE: usize = 2_000;

#[derive(Debug, Clone, Default)]
pub struct Paragraph {
    /// Stands left of the text, which wraps beside it.
    pub gutter: Span<'static>,
    pub text: Line<'static>,
    /// The text in lower case, for searching.
    pub folded: String,
}

#[derive(Debug, Clone, Default)]
pub struct Document {
    pub title: String,
    pub paragraphs: Vec<Paragraph>,
    /// Each file's entry in the list, and where it starts.
    pub files: Vec<(Line<'static>, usize)>,
    pub hunks: Vec<usize>,
}

impl Document {
    pub fn titled(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn push(&mut self, mut gutter: Span<'static>, spans: impl IntoIterator<Item = Span<'static>>) {
        let mut paragraph = Paragraph { gutter: gutter.clone(), ..Paragraph::default() };
        gutter.content = " ".repeat(gutter.width()).into();
        for piece in spans {
            let mut rest = &*piece.content;
            while !rest.is_empty() {
                let (fits, more) = rest.split_at(rest.floor_char_boundary(LONGEST_LINE - paragraph.folded.len()));
                paragraph.folded += &fits.to_ascii_lowercase();
                paragraph.text.push_span(Span::styled(fits.to_owned(), piece.style));
                if !more.is_empty() {
                    self.paragraphs.push(std::mem::replace(
                        &mut paragraph,
                        Paragraph { gutter: gutter.clone(), ..Paragraph::default() },
                    ));
                }
                rest = more;
            }
        }
        self.paragraphs.push(paragraph);
    }

    pub fn say(&mut self, text: impl AsRef<str>, style: Style) {
        self.push(Span::default(), [span(text, style)]);
    }

    /// A blank line, unless there is one or nothing yet.
    pub fn gap(&mut self) {
        if self.paragraphs.last().is_some_and(|last| !last.folded.is_empty()) {
            self.say("", theme::PLAIN);
        }
    }

    pub fn heading(&mut self, title: impl AsRef<str>) {
        self.gap();
        self.say(title, theme::HEADING);
    }

    pub fn problem(&mut self, mark: &str, style: Style, problem: &Error) {
        self.push(span(mark, style.bold()), [span(&problem.message, style)]);
        problem.details.iter().for_each(|line| self.push(span("  ", theme::PLAIN), [span(line, theme::PLAIN)]));
        problem.hint.iter().for_each(|hint| self.push(span("  hint: ", theme::ACCENT), [span(hint, theme::PLAIN)]));
    }

    /// Adds the files in use, or all, until about `most` lines. `wanted` fails once nobody waits for it.
    pub fn add_diff(
        &mut self,
        engine: &Engine,
        package: &PackageId,
        report: &Report,
        all_files: bool,
        most: usize,
        wanted: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let shown: Vec<_> = report.files.iter().filter(|file| all_files || file.used || file.flagged).collect();
        let patches: Vec<_> = read_files(engine.store(), package, report, |objects| {
            let mut lines = 0;
            let patches = shown.iter().map(|file| wanted().and_then(|()| Patch::of(objects, &file.change)));
            let within = |patch: &Result<Patch>| {
                let before = lines;
                lines += 1 + patch.iter().flat_map(|patch| &patch.hunks).map(|hunk| hunk.lines.len()).sum::<usize>();
                before < most
            };
            patches.take_while(within).collect()
        })?;
        let end = self.paragraphs.len().saturating_add(most);
        for (file, patch) in shown.iter().zip(&patches) {
            let from = file
                .change
                .old
                .as_ref()
                .filter(|_| file.status() == FileStatus::Renamed)
                .map(|old| format!(" from {}", old.path));
            self.add_patch(
                file_entry(file),
                file.change.path(),
                &format!("{}{}", file.status().word(), from.unwrap_or_default()),
                patch,
            );
        }
        let folded = text::count(report.files.len() - shown.len(), "file");
        if self.paragraphs.len() > end || patches.len() < shown.len() {
            self.paragraphs.truncate(end);
            self.say("… d opens the whole diff", theme::DIM);
        } else if shown.len() < report.files.len() {
            self.gap();
            let key = if most == usize::MAX { "a" } else { "d, then a," };
            self.files.push((span(format!("▸ {folded} not used"), theme::DIM).into(), self.paragraphs.len()));
            self.say(format!("▸ {folded} that your project does not use; {key} unfolds"), theme::DIM);
        }
        Ok(())
    }

    fn add_patch(&mut self, entry: Line<'static>, path: &str, status: &str, patch: &Patch) {
        self.gap();
        self.files.push((entry, self.paragraphs.len()));
        self.push(span("━━ ", theme::ACCENT), [span(path, theme::BOLD), span(format!("  {status}"), theme::DIM)]);
        patch.remarks.iter().for_each(|remark| self.push(span("   ", theme::PLAIN), [span(remark, theme::WARN)]));
        let digits = patch
            .hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .map(|line| line.number)
            .max()
            .unwrap_or(0)
            .to_string()
            .len()
            .max(2);
        for hunk in &patch.hunks {
            self.hunks.push(self.paragraphs.len());
            self.push(span(" ".repeat(digits + 1), theme::PLAIN), [span(&hunk.header, theme::DIM)]);
            for line in &hunk.lines {
                let style = match line.sign {
                    '+' => theme::GOOD,
                    '-' => theme::BAD,
                    _ => theme::PLAIN,
                };
                let gutter = span(
                    format!("{:>digits$} {} ", line.number, line.sign),
                    if line.sign == ' ' { theme::DIM } else { style },
                );
                self.push(
                    gutter,
                    line.pieces
                        .iter()
                        .map(|(changed, piece)| span(piece, if *changed { style.reversed() } else { style })),
                );
            }
        }
    }

    /// The lock, and whatever else the plan writes.
    pub fn of_edits(plan: &Plan) -> Self {
        let mut document = Self::titled("The lock as it would be written");
        for edit in plan.edits.iter().filter(|edit| edit.changes()) {
            let [old, new] = [&edit.before, &edit.after]
                .map(|bytes| text::redact(&text::decode(bytes.as_deref().unwrap_or_default())));
            let path = edit.path.display().to_string();
            document.add_patch(span(&path, theme::PLAIN).into(), &path, "", &Patch::between(&old, &new));
        }
        if document.paragraphs.is_empty() {
            document.say(
                if plan.errors.is_empty() {
                    "With these decisions the lock stays as it is."
                } else {
                    "No lock can be written while the plan has errors."
                },
                theme::DIM,
            );
        }
        document
    }

    pub fn of_markdown(path: &str, text: &str) -> Self {
        let (mut document, mut fenced) = (Self::titled(path), false);
        for line in text.lines() {
            let fence = line.trim_start().starts_with("```");
            fenced ^= fence;
            let style = if fence {
                theme::DIM
            } else if fenced {
                theme::GOOD
            } else if line.starts_with('#') {
                theme::HEADING
            } else {
                theme::PLAIN
            };
            document.say(line, style);
        }
        document
    }

    pub fn help(mode: Mode) -> Self {
        let mut document = Self::titled("Help");
        let entry = |document: &mut Self, label: &str, style, meaning: &str| {
            document.push(span(format!("{label:>13}  "), style), [span(meaning, theme::PLAIN)])
        };
        keys::bindings(mode).for_each(|binding| entry(&mut document, binding.label, theme::HEADING, binding.help));
        let legend: &[_] = match mode {
            Mode::Browse => &[
                ("current", "The pin is the remote's HEAD"),
                ("behind by N", "The remote has N commits that the pin lacks"),
                ("diverged", "The remote differs, and has nothing newer"),
                ("missing", "Not installed at its pin"),
                ("edited", "Its installed files differ from the pin"),
                ("conflict", "Someone requires another commit of it"),
                ("unreferenced", "Pinned, though no source names it"),
                ("audit", "The audit has a finding on it"),
                ("(*)", "Unfolded elsewhere in the tree"),
            ],
            Mode::Review => &[
                ("[x]", "Accepted"),
                ("[ ]", "Skipped; a flagged bump starts so"),
                ("[?]", "A conflict that you have yet to decide"),
                ("!", "Flagged; the pane below says why"),
            ],
            Mode::Diff => &[("⟦…⟧", "Hidden characters, decoded"), ("␛", "A control character")],
            _ => &[],
        };
        document.gap();
        legend.iter().for_each(|(mark, meaning)| entry(&mut document, mark, theme::BOLD, meaning));
        document
    }
}

/// `M path`; the list cuts the path to its width.
fn file_entry(file: &FileReport) -> Line<'static> {
    let style = match file.status() {
        FileStatus::Added => theme::GOOD,
        FileStatus::Removed => theme::BAD,
        _ => theme::WARN,
    };
    let mark = if file.flagged {
        span("! ", theme::BAD.bold())
    } else {
        span(format!("{} ", file.status().word()[..1].to_uppercase()), style)
    };
    Line::from(vec![mark, span(file.change.path(), if file.used { theme::PLAIN } else { theme::DIM })])
}
