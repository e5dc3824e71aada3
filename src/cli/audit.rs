//! `audit`: the report as text for people, as JSON or as SARIF.

use std::collections::HashSet;

use anstyle::Style;

use super::args::{AuditArgs, ReportFormat};
use super::console::{BOLD, CYAN, Console, DIM, GREEN, PLAIN, RED, YELLOW};
use super::{Context, Failure, Outcome};
use crate::audit::{Audited, Check, Finding, Options, Report, Role, Status};
use crate::model::labels;
use crate::{audit, engine, text};

const INDENT: &str = "           ";

pub fn run(context: &Context, args: AuditArgs) -> Outcome {
    let console = &context.console;
    let options = Options {
        ci: args.ci,
        online: args.online,
        exclude: args.exclude,
        inclusion: context.inclusion.clone(),
    };
    let report = engine::audit(&context.session.location, &context.store(), &options)?;
    console.clear_bars();
    report
        .left_out
        .iter()
        .for_each(|format| console.warning(&labels::left_out(*format)));
    match args.format.unwrap_or(if console.json {
        ReportFormat::Json
    } else {
        ReportFormat::Text
    }) {
        ReportFormat::Json => console.print_json(&report),
        ReportFormat::Sarif => console.print_json(&audit::sarif::document(&report)),
        ReportFormat::Text => {
            report
                .manifests()
                .iter()
                .for_each(|manifest| print_manifest(console, manifest));
            print_verdict(console, &report);
        }
    }
    if report.passed() {
        Ok(())
    } else {
        Err(Failure(Vec::new()))
    }
}

fn style(status: Status) -> Style {
    match status {
        Status::Pass => GREEN,
        Status::Waived => CYAN,
        Status::Warn | Status::Skipped => YELLOW,
        Status::Fail => RED.bold(),
    }
}

/// `-q` leaves out all that has no finding.
fn print_manifest(console: &Console, manifest: &Audited) {
    let framing = if manifest.findings().next().is_some() {
        Console::line
    } else {
        Console::summary
    };
    let role = match manifest.role() {
        Role::Root => "install root",
        Role::Package => "package",
    };
    framing(
        console,
        &[
            (BOLD, &manifest.path),
            (DIM, &format!("  {} {role}", manifest.format)),
        ],
    );
    let label = |status: Status| format!("  {status:9}");
    let mut told = HashSet::new();
    for check in manifest.checks() {
        let (status, name) = (check.status(), check.id().name());
        let fresh: Vec<_> = check
            .findings()
            .iter()
            .filter(|finding| told.insert(*finding))
            .collect();
        let remark = match status {
            Status::Pass => continue,
            Status::Waived => ": a package is locked by whoever installs it",
            _ if fresh.is_empty() => ": as above",
            _ if fresh.len() < check.findings().len() => ": as above, and",
            _ => "",
        };
        framing(
            console,
            &[
                (style(status), &label(status)),
                (PLAIN, name),
                (DIM, remark),
            ],
        );
        for (index, finding) in fresh.iter().enumerate() {
            print_finding(console, finding, status);
            if fresh
                .get(index + 1)
                .is_none_or(|next| next.fix != finding.fix)
            {
                console.line(&[(PLAIN, INDENT), (CYAN, "fix: "), (PLAIN, &finding.fix)]);
            }
        }
    }
    let passed = manifest
        .checks()
        .iter()
        .filter(|check| check.status() == Status::Pass);
    let passed: Vec<_> = passed.map(|check| check.id().name()).collect();
    if !passed.is_empty() {
        console.summary(&[(GREEN, &label(Status::Pass)), (DIM, &passed.join(", "))]);
    }
    framing(console, &[]);
}

fn print_finding(console: &Console, finding: &Finding, of_check: Status) {
    let own = finding.severity().status();
    let mark = if own == of_check {
        String::new()
    } else {
        format!("({own}) ")
    };
    let place = format!("{}:{}: ", finding.file, finding.line);
    console.line(&[
        (PLAIN, INDENT),
        (BOLD, &place),
        (style(own), &mark),
        (PLAIN, &finding.message),
    ]);
    finding
        .details
        .iter()
        .for_each(|line| console.line(&[(PLAIN, INDENT), (PLAIN, "  "), (PLAIN, line)]));
}

fn print_verdict(console: &Console, report: &Report) {
    if report.manifests().is_empty() {
        return console.summary(&[(
            PLAIN,
            "Nothing to audit: there is no apm.yml, prose.lock or *.prose.md here.",
        )]);
    }
    let statuses: Vec<_> = report
        .manifests()
        .iter()
        .flat_map(Audited::checks)
        .map(Check::status)
        .collect();
    let words = [
        (Status::Fail, "failed"),
        (Status::Skipped, "skipped"),
        (Status::Warn, "warned"),
        (Status::Waived, "waived"),
        (Status::Pass, "passed"),
    ];
    let counts = words.map(|(status, word)| {
        (
            statuses.iter().filter(|other| **other == status).count(),
            word,
        )
    });
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let (checks, manifests) = (
        text::count(statuses.len(), "check"),
        text::count(report.manifests().len(), "manifest"),
    );
    let tally = format!(" {checks} of {manifests}: {}.", counts.join(", "));
    match (report.passed(), statuses.contains(&Status::Fail)) {
        (true, _) => console.summary(&[(GREEN.bold(), "The audit passed."), (PLAIN, &tally)]),
        (false, true) => console.line(&[(RED.bold(), "The audit failed."), (PLAIN, &tally)]),
        (false, false) => console.line(&[
            (
                RED.bold(),
                "The audit failed: --ci allows no skipped check.",
            ),
            (PLAIN, &tally),
        ]),
    }
}
