//! What the tree's pane says of the row under the cursor.

use super::{LISTED, report};
use crate::engine::State;
use crate::git::Progress;
use crate::model::{Node, PackageId, labels};
use crate::project::Absence;
use crate::tui::browse::Browse;
use crate::tui::document::{Document, indent};
use crate::tui::theme;
use crate::tui::theme::span;
use crate::{formats, text};

pub fn selected(browse: &Browse, progress: &[Progress]) -> Document {
    match browse.selected() {
        Some((id, _)) if id.is_group() => group(browse, id),
        Some((id, node)) if !id.is_project() => package(browse, id, node, progress),
        other => project(browse, other.map(|(id, _)| id)),
    }
}

fn group(browse: &Browse, id: &PackageId) -> Document {
    let members = browse
        .graph
        .packages()
        .filter(|(member, _)| member.group().as_ref() == Some(id));
    let mut document = Document::titled(id.to_string());
    document.say(
        format!(
            "The repo of {}, each with a pin of its own.",
            text::count(members.count(), "package")
        ),
        theme::PLAIN,
    );
    document
}

fn package(browse: &Browse, id: &PackageId, node: &Node, progress: &[Progress]) -> Document {
    let mut document = Document::titled(id.to_string());
    if let Some(fetch) = progress.iter().find(|fetch| Some(&fetch.repo) == id.repo()) {
        document.say(fetch.line(), theme::ACCENT);
    } else if let Some(error) = browse.failure(id, node) {
        document.problem("✗ ", theme::BAD, error);
        document.say("r tries again.", theme::DIM);
    } else if id.repo().is_some() {
        reasons(browse, id, node)
            .iter()
            .for_each(|reason| document.say(reason, theme::WARN));
    }
    findings(&mut document, browse, id);
    document.heading("Required by");
    requirers(&mut document, browse, id, node);
    if let Some(remote) = browse.remote(id).filter(|remote| remote.is_outdated) {
        let mut title = format!(
            "{} on the remote",
            text::count(remote.commits.len(), "newer commit")
        );
        title.extend(
            remote
                .upstream
                .tag
                .iter()
                .map(|tag| format!(", up to {tag}")),
        );
        if node.held {
            title += "; it is held";
        } else if remote.upstream.tied {
            title += "; it stays on its version";
        }
        report::log(&mut document, title, &remote.commits, LISTED);
    }
    if let Some(pin) = &node.pinned {
        document.heading("Pinned at");
        document.push(
            indent(),
            [
                span(pin.as_str(), theme::ID),
                span(format!(" {}", labels::remarks(node).join(", ")), theme::DIM),
            ],
        );
    }
    document
}

/// Why the row has the state that it has.
fn reasons(browse: &Browse, id: &PackageId, node: &Node) -> Vec<String> {
    if node.pin_is_unknown {
        return vec![
            "Unknown: no version in its repo matches the lock. u offers the newest for review."
                .to_owned(),
        ];
    }
    let mut reasons = Vec::new();
    reasons.extend(browse.absence(id).map(|absence| match absence {
        Absence::NotPinned => "Missing: the lock has no pin for it. i installs it.".to_owned(),
        Absence::NotInstalled => {
            "Missing: it is pinned, and its files are not all installed. i installs it.".to_owned()
        }
        Absence::OtherCommit(commit) => {
            format!(
                "It is installed at {}, and not at its pin. i puts that right.",
                commit.short()
            )
        }
    }));
    if browse.state(id, node) == State::Edited {
        reasons.push("Edited: its installed files differ from its pin.".into());
    }
    if node.conflict {
        reasons.push(
            "Conflict: someone asks for another commit. c chooses one, and settles it.".into(),
        );
    }
    if browse
        .remote(id)
        .is_some_and(|remote| remote.state() == State::Diverged)
    {
        reasons.push("Diverged: the remote differs, and has no commit that the pin lacks.".into());
    }
    reasons
}

fn findings(document: &mut Document, browse: &Browse, id: &PackageId) {
    document.list(
        browse.findings.get(id).into_iter().flatten(),
        LISTED,
        |document, finding| {
            document.problem(
                "audit ",
                if finding.failed {
                    theme::BAD
                } else {
                    theme::WARN
                },
                &finding.problem,
            );
        },
    );
}

fn project(browse: &Browse, id: Option<&PackageId>) -> Document {
    let mut document =
        Document::titled(id.map_or("Project".into(), |id| format!("{} project", id.format)));
    document.list(&browse.errors, LISTED, |document, error| {
        document.problem("✗ ", theme::BAD, error)
    });
    document.list(&browse.write_warnings, LISTED, |document, warning| {
        document.problem("! ", theme::WARN, warning);
    });
    let Some(id) = id else { return document };
    if browse.graph.packages().next().is_none() {
        document.say(
            "No source here refers to a repo, and nothing is pinned.",
            theme::PLAIN,
        );
        if formats::get(id.format).extensions().references.is_some() {
            document.say(
                "Press enter to browse std/, the standard library.",
                theme::BOLD,
            );
        }
        document.say("`prosedeps demo` opens a sample project.", theme::DIM);
    }
    findings(&mut document, browse, id);
    document.list(&browse.warnings, LISTED, |document, warning| {
        document.problem("! ", theme::WARN, warning)
    });
    if let Some(installed) = browse.installed.get(id) {
        document.heading("Root");
        document.push(
            indent(),
            [span(installed.directory.to_string_lossy(), theme::PLAIN)],
        );
    }
    document
}

fn requirers(document: &mut Document, browse: &Browse, id: &PackageId, node: &Node) {
    const MOST_SITES: usize = 5;
    if node.unreferenced
        && node
            .requirements
            .iter()
            .all(|requirement| requirement.sites.is_empty())
    {
        let said = format!(
            "Only the lock names {}. `prosedeps prune` drops it.",
            id.short()
        );
        document.push(indent(), [span(said, theme::DIM)]);
    }
    document.list(&node.requirements, LISTED, |document, requirement| {
        let differs = requirement
            .commit
            .as_ref()
            .zip(node.pinned.as_ref())
            .is_some_and(|(asked, pin)| !asked.same(pin));
        let asked = [
            requirement.version.as_deref(),
            requirement.commit.as_ref().map(|commit| commit.short()),
        ];
        let asked: Vec<_> = asked.into_iter().flatten().collect();
        let asks = match (&asked[..], differs && node.conflict) {
            ([], _) => span("", theme::PLAIN),
            (_, true) => span(format!("  asks for {}", asked.join(" = ")), theme::BAD),
            (_, false) if differs => span(
                format!("  asks for {}; that is settled", asked.join(" = ")),
                theme::DIM,
            ),
            (_, false) => span(format!("  asks for {}", asked.join(" = ")), theme::DIM),
        };
        document.push(
            indent(),
            [span(browse.names.name(&requirement.by), theme::BOLD), asks],
        );
        document.list(&requirement.sites, MOST_SITES, |document, site| {
            let place = span(format!("{}:{}  ", site.file, site.line), theme::ACCENT);
            document.push(
                span("    ", theme::PLAIN),
                [place, span(&site.reference, theme::PLAIN)],
            );
        });
    });
}
