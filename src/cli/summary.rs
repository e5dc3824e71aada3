//! A review's rows as Markdown for a pull request, and as JSON. In the Markdown, all foreign text is in code spans.

use serde_json::{Value, json};

use crate::engine::Row;
use crate::examine::{FileReport, ItemChange, Report};
use crate::git::Commit;
use crate::model::{Candidate, Change, LeftOut, PackageId, Reason, labels};
use crate::text;
use crate::text::markdown_code;
use crate::util::error::Error;

/// GitHub takes 65,536 characters in a pull request's description. Bytes are counted, which are no fewer.
const LONGEST: usize = 65_000;
/// The most characters of one piece of foreign text.
const LONGEST_QUOTE: usize = 1200;

/// A list under a heading of its own, between the table and the details.
pub struct Section {
    pub title: String,
    /// Markdown, in which foreign text is escaped already. Each becomes an item of the list.
    pub lines: Vec<String>,
}

/// The most items in each kind of list.
#[derive(Clone, Copy)]
struct Limits {
    /// A package's commits, and its files.
    log: usize,
    /// A package's notes, its contracts, and their items. With none, the details are left out.
    facts: usize,
    /// A package's flags, and the lines of a section.
    flags: usize,
    packages: usize,
}

impl Limits {
    /// The next smaller limits. What matters least is cut first.
    fn tighter(self) -> Option<Self> {
        match self {
            Self { log: 1.., .. } => Some(Self {
                log: self.log / 3,
                ..self
            }),
            Self { facts: 1.., .. } => Some(Self {
                facts: self.facts / 3,
                ..self
            }),
            Self { flags: 2.., .. } => Some(Self {
                flags: self.flags / 2,
                ..self
            }),
            Self { packages: 1.., .. } => Some(Self {
                packages: self.packages * 3 / 4,
                ..self
            }),
            _ => None,
        }
    }
}

/// A table of the packages, flagged ones first; their flags; `sections`; and the details of each, folded.
pub fn markdown(title: &str, rows: &[Row], sections: &[Section]) -> String {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|row| {
        (
            row.flags.is_empty(),
            row.flags.first().map(|flag| flag.kind),
            !row.report.is_breaking(),
        )
    });
    let mut limits = Limits {
        log: 30,
        facts: 100,
        flags: 1024,
        packages: rows.len(),
    };
    loop {
        let summary = render(title, &rows, sections, limits);
        match limits.tighter() {
            Some(tighter) if summary.len() > LONGEST => limits = tighter,
            _ => return summary,
        }
    }
}

fn render(title: &str, all_rows: &[&Row], sections: &[Section], limits: Limits) -> String {
    let (rows, left_out) = all_rows.split_at(limits.packages);
    let mut blocks = vec![format!("## {title}")];
    if !all_rows.is_empty() {
        blocks.push(table(rows));
    } else if sections.iter().all(|section| section.lines.is_empty()) {
        blocks.push("Every pin is current.".to_owned());
    }
    if !left_out.is_empty() {
        let flagged = left_out.iter().filter(|row| !row.flags.is_empty()).count();
        blocks.push(format!(
            "And {}, {flagged} of them flagged.",
            text::count(left_out.len(), "more package")
        ));
    }
    for section in rows
        .iter()
        .map(|row| flags(row))
        .collect::<Vec<_>>()
        .iter()
        .chain(sections)
    {
        blocks.extend(list(
            &format!("### {}", section.title),
            section.lines.iter().cloned(),
            limits.flags,
        ));
    }
    if limits.facts > 0 {
        blocks.extend(rows.iter().map(|row| details(row, limits)));
    } else {
        blocks.push("The details did not fit. `prosedeps diff` shows them.".to_owned());
    }
    blocks.join("\n\n") + "\n"
}

fn table(rows: &[&Row]) -> String {
    let mut lines = vec![
        "| Package | Change | For the agent | Flags |".to_owned(),
        "|---|---|---|---|".to_owned(),
    ];
    for row in rows {
        let mut effects = row.report.overview.clone();
        effects.extend(row.report.is_breaking().then(|| "**breaking**".to_owned()));
        effects.extend(
            row.conflict
                .is_some()
                .then(|| "**version conflict**".to_owned()),
        );
        let mut kinds: Vec<_> = row
            .flags
            .iter()
            .map(|flag| format!("**{}**", flag.kind.title()))
            .collect();
        kinds.dedup();
        let cells = [
            code(&row.package().to_string()),
            movement(row),
            effects.join(" · "),
            kinds.join(", "),
        ];
        // A bar ends a cell even inside a code span.
        lines.push(format!(
            "| {} |",
            cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
        ));
    }
    lines.join("\n")
}

fn movement(row: &Row) -> String {
    let mut movement = code(&row.movement());
    let ends = row
        .change
        .from
        .as_ref()
        .zip(row.change.target())
        .filter(|(from, to)| from != to);
    let url = row
        .package()
        .repo()
        .zip(ends)
        .and_then(|(repo, (from, to))| repo.compare_url(from, to));
    let is_plain = |url: &String| {
        url.chars()
            .all(|c| c.is_ascii_alphanumeric() || "/:.-_~%".contains(c))
    };
    if let Some(url) = url.filter(is_plain) {
        movement = format!("[{movement}]({url})");
    }
    if row.change.is_skipped() && row.change.proposed != row.change.to {
        movement += " (skipped)";
    }
    movement
}

fn flags(row: &Row) -> Section {
    let lines = row.flags.iter().map(|flag| code(&flag.message));
    Section {
        title: format!("Flags of {}", code(&row.package().to_string())),
        lines: lines.collect(),
    }
}

fn details(row: &Row, limits: Limits) -> String {
    let report = &row.report;
    let (added, removed) = report.lines();
    let mut size = format!("{} (+{added} −{removed}).", report.scope());
    if !report.commits.is_empty() {
        size = format!("{}; {size}", text::count(report.commits.len(), "commit"));
    }
    let name = html_text(&row.package().to_string());
    let mut blocks = vec![
        format!("<details>\n<summary><code>{name}</code></summary>"),
        size,
    ];

    let candidates = row
        .conflict
        .iter()
        .flat_map(|conflict| &conflict.candidates);
    blocks.extend(list(
        "**Version conflict**",
        candidates.map(candidate),
        limits.facts,
    ));
    let contracts = report.contracts().into_iter().map(|contract| {
        let mark = if contract.breaking {
            " **breaking**"
        } else {
            ""
        };
        format!("{}{mark}", code(&contract.summary))
    });
    blocks.extend(list("**Contracts**", contracts, limits.facts));
    blocks.extend(list(
        "**Notes**",
        report.notes.iter().map(|note| code(&note.message)),
        limits.facts,
    ));

    let items = report.files.iter().flat_map(|file| {
        file.interface
            .iter()
            .map(move |item| interface_item(file, item))
    });
    blocks.extend(list("**Interface changes**", items, limits.log));
    let files = report
        .used()
        .map(|file| format!("{} {}", code(file.change.path()), file.status().word()));
    blocks.extend(list("**Files in use**", files, limits.log));
    blocks.extend(list(
        "**Commits that touch them**",
        report.used_commits().map(commit),
        limits.log,
    ));
    blocks.extend(list(
        "**Other commits**",
        report.other_commits().map(commit),
        limits.log,
    ));
    blocks.extend(list(
        "**Commits lost**",
        report.lost.iter().map(commit),
        limits.log,
    ));
    blocks.push("</details>".to_owned());
    blocks.join("\n\n")
}

/// `None` where there is nothing to list, or no room.
fn list(heading: &str, mut items: impl Iterator<Item = String>, limit: usize) -> Option<String> {
    let mut lines: Vec<_> = items
        .by_ref()
        .take(limit)
        .map(|item| format!("- {item}"))
        .collect();
    if lines.is_empty() {
        return None;
    }
    let more = items.count();
    lines.extend((more > 0).then(|| format!("- and {more} more")));
    Some(format!("{heading}\n\n{}", lines.join("\n")))
}

fn candidate(one: &Candidate) -> String {
    format!(
        "{} requires {} ({})",
        code(&one.by.to_string()),
        one.commit.short(),
        text::date(one.time)
    )
}

fn interface_item(file: &FileReport, item: &ItemChange) -> String {
    let verb = if item.added { "gains" } else { "loses" };
    format!(
        "{}, {} {verb}: {}",
        code(file.change.path()),
        item.section,
        code(&item.item)
    )
}

fn commit(commit: &Commit) -> String {
    let mark = if commit.breaking { " **breaking**" } else { "" };
    format!("{} {}{mark}", commit.id.short(), code(&commit.subject))
}

pub fn code(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => markdown_code(&format!("{}…", &text[..end])),
        None => markdown_code(text),
    }
}

fn html_text(text: &str) -> String {
    text::visible(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub fn errors(title: &str, errors: &[Error]) -> Section {
    let line = |error: &Error| {
        code(
            &[std::slice::from_ref(&error.message), &error.details]
                .concat()
                .join("; "),
        )
    };
    Section {
        title: title.to_owned(),
        lines: errors.iter().map(line).collect(),
    }
}

pub fn left_out(all: &[&LeftOut]) -> Section {
    let line = |one: &&LeftOut| {
        let line = format!(
            "{}: {}",
            code(&one.package.to_string()),
            labels::why_left_out(one)
        );
        // Flags have lists of their own.
        match one
            .details
            .first()
            .filter(|_| one.reason != Reason::Flagged)
        {
            Some(detail) => format!("{line} ({})", code(detail)),
            None => line,
        }
    };
    Section {
        title: "Left out".to_owned(),
        lines: all.iter().map(line).collect(),
    }
}

pub fn change_json(change: &Change, row: Option<&Row>) -> Value {
    let mut value = row.map_or_else(|| json!({}), |row| report_json(row.package(), &row.report));
    value["package"] = json!(change.package);
    value["format"] = json!(change.package.format);
    value["from"] = json!(change.from);
    value["to"] = json!(change.to);
    value["flags"] = json!(row.map_or(&change.flags, |row| &row.flags));
    value
}

pub fn file_json(file: &FileReport) -> Value {
    json!({
        "path": file.change.path(),
        "old_path": file.change.old.as_ref().map(|old| &old.path),
        "status": file.status(),
        "used": file.used,
        "added": file.lines.map(|lines| lines.0),
        "removed": file.lines.map(|lines| lines.1),
        "interface": file.interface,
        "contract": file.contract,
    })
}

pub fn report_json(package: &PackageId, report: &Report) -> Value {
    let commit_json = |commit: &Commit| {
        let mut value = json!(commit);
        value["used"] = json!(report.touching.contains(&commit.id));
        value
    };
    json!({
        "package": package,
        "format": package.format,
        "name": package.name(),
        "from": report.from,
        "to": report.to,
        "commits": report.commits.iter().map(commit_json).collect::<Vec<_>>(),
        "lost_commits": report.lost,
        "files": report.files.iter().map(file_json).collect::<Vec<_>>(),
        "newly_used": report.newly_used.iter().map(|file| file.change.path()).collect::<Vec<_>>(),
        "flags": report.flags,
        "notes": report.notes,
        "overview": report.overview,
        "breaking": report.is_breaking(),
    })
}
