//! The report as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Audited, CheckId, Finding, Report, Severity};
use crate::text;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn document(report: &Report) -> Value {
    let ids: BTreeSet<_> = report
        .manifests()
        .iter()
        .flat_map(Audited::checks)
        .map(|check| check.id())
        .collect();
    let rules = ids.into_iter().map(rule);
    let results = report.manifests().iter().flat_map(|manifest| {
        manifest
            .findings()
            .map(move |(id, finding)| result(manifest, id, finding))
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "prosedeps",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Vec<_>>(),
            } },
            "results": results.collect::<Vec<_>>(),
            "properties": { "passed": report.passed() },
        }],
    })
}

/// GitHub's code scanning requires all three texts.
fn rule(id: CheckId) -> Value {
    let full = format!("{}. {}", id.meaning(), id.purpose());
    let help = format!(
        "{full} Each result ends with its fix; `prosedeps audit` shows the same on your machine."
    );
    json!({
        "id": id,
        "shortDescription": { "text": id.meaning() },
        "fullDescription": { "text": full },
        "help": { "text": help },
    })
}

fn result(manifest: &Audited, id: CheckId, finding: &Finding) -> Value {
    let (level, label) = match finding.severity() {
        Severity::Fail => ("error", ""),
        Severity::Warn => ("warning", ""),
        Severity::Offline | Severity::Unchecked => ("note", "Skipped: "),
    };
    let mut lines = vec![format!("{label}{}", finding.message)];
    lines.extend(finding.details.iter().cloned());
    lines.push(format!("Fix: {}", finding.fix));
    let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
    json!({
        "ruleId": id,
        "level": level,
        "message": { "text": lines.join("\n") },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri(&finding.file), "uriBaseId": "%SRCROOT%" },
            "region": { "startLine": finding.line },
        } }],
        "properties": { "manifest": manifest.path, "role": manifest.role() },
    })
}

/// A viewer reads `[text](target)` in a message as a link, and `{0}` as a placeholder.
fn escape(line: &str) -> String {
    let escaped = text::visible(line)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    escaped.replace('{', "{{").replace('}', "}}")
}

fn uri(path: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(path, RESERVED).to_string()
}
