//! A review's rows as Markdown for a pull request, and as JSON.

use serde_json::{Value, json};

use crate::{
    engine::Row,
    examine::{FileReport, Report},
    git::Commit,
    model::PackageId,
    text::{self, markdown_code as code},
    words,
};

/// GitHub takes 65,536 characters in a pull request's description.
const LISTED: usize = 30;

pub fn markdown(rows: &[Row]) -> String {
    let mut lines = vec!["## Dependency updates".to_owned(), String::new()];
    if rows.is_empty() {
        lines.push("Every pin is current.".into());
    }
    for row in rows {
        let (report, (added, removed)) = (&row.report, row.report.lines());
        let skipped = if row.change.is_skipped() && row.change.proposed != row.change.to { " (skipped)" } else { "" };
        lines.push(format!("### {}: {}{skipped}\n", code(&row.package().to_string()), words::movement_of(&row.change)));
        let commits = if report.commits.is_empty() {
            String::new()
        } else {
            format!("{}; ", text::count(report.commits.len(), "commit"))
        };
        lines.push(format!("{commits}{} (+{added} −{removed}).\n", words::scope(report)));

        let mut list = |title: &str, items: Vec<String>| {
            if !items.is_empty() {
                lines.push(format!("**{title}**\n"));
                lines.extend(items.iter().take(LISTED).map(|item| format!("- {item}")));
                lines.extend((items.len() > LISTED).then(|| format!("- and {} more", items.len() - LISTED)));
                lines.push(String::new());
            }
        };
        list("Flags", row.flags.iter().map(|flag| code(&flag.message)).collect());
        let candidates = row.conflict.iter().flat_map(|conflict| &conflict.candidates);
        list(
            "Version conflict",
            candidates
                .map(|one| {
                    format!("{} requires {} ({})", code(&one.by.to_string()), one.commit.short(), text::date(one.time))
                })
                .collect(),
        );
        let interface = report.files.iter().flat_map(|file| {
            file.interface.iter().map(|item| {
                format!(
                    "{}, {} {}: {}",
                    code(file.change.path()),
                    item.section,
                    if item.added { "gains" } else { "loses" },
                    code(&item.item)
                )
            })
        });
        list("Interface changes", interface.collect());
        list(
            "Files in use",
            report.used().map(|file| format!("{} {}", code(file.change.path()), file.status().word())).collect(),
        );
        let log = |commits: &[Commit]| {
            commits.iter().map(|commit| format!("{} {}", commit.id.short(), code(&commit.subject))).collect()
        };
        list("Commits", log(&report.commits));
        list("Commits lost", log(&report.lost));
    }
    lines.join("\n").trim_end().to_owned() + "\n"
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
    json!({
        "package": package,
        "format": package.format,
        "name": package.name(),
        "from": report.from,
        "to": report.to,
        "commits": report.commits,
        "lost_commits": report.lost,
        "files": report.files.iter().map(file_json).collect::<Vec<_>>(),
        "newly_used": report.newly_used.iter().map(|file| file.change.path()).collect::<Vec<_>>(),
        "flags": report.flags,
        "notes": report.notes,
        "overview": report.overview,
        "breaking": report.is_breaking(),
    })
}
