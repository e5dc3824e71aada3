//! The documents that take git to make.

use crate::examine::Report;
use crate::model::{CommitId, PackageId, labels};
use crate::text;
use crate::tui::document::{Document, Place, indent};
use crate::tui::message::{DiffSource, FileAt, Reading};
use crate::tui::pane::diff::{Diff, Extent};
use crate::tui::planned::Planned;
use crate::tui::scene::Scene;
use crate::tui::theme::span;
use crate::tui::{pane, theme};
use crate::util::error::{Error, Result};

/// Fails once nobody waits for the document.
type IsWanted<'a> = &'a dyn Fn() -> Result<()>;

pub fn read(reading: Reading, is_wanted: IsWanted<'_>) -> Result<Document> {
    is_wanted()?;
    match reading {
        Reading::Row(facts, planned, index) => row(facts, &planned, index, is_wanted),
        Reading::Diff {
            source,
            extent,
            opens_at,
        } => diff(&source, extent, opens_at.as_ref(), is_wanted),
        Reading::Lock(planned) => {
            let mut document = Document::titled("The lock as it would be written");
            pane::diff::add_edits(&mut document, planned.plan());
            Ok(document)
        }
        Reading::Choice(scene, package, commit) => choice(&scene, &package, &commit, is_wanted),
        Reading::Rendered(file) => Ok(pane::markdown::rendered(&file.reference, &text_of(&file)?)),
        Reading::Source(file) => Ok(pane::markdown::source(&file.path, &text_of(&file)?)),
    }
}

fn text_of(
    FileAt {
        scene,
        package,
        commit,
        path,
        ..
    }: &FileAt,
) -> Result<String> {
    let repo = package
        .repo()
        .ok_or_else(|| Error::new(format!("{package} is not in git")))?;
    scene.engine.store().read(repo, &[commit], |objects| {
        objects
            .entry(commit, path)?
            .map_or(Ok(String::new()), |entry| objects.text(&entry))
    })
}

fn row(
    mut document: Document,
    planned: &Planned,
    index: usize,
    is_wanted: IsWanted<'_>,
) -> Result<Document> {
    let Scene { engine, graph } = &planned.scene;
    let (row, report) = (&planned.rows()[index], &planned.reports[index]);
    if let Some((work, pin)) = row.work.as_ref().zip(row.change.from.as_ref()) {
        pane::diff::add_work(&mut document, engine, row.package(), pin, work);
        document.gap();
    }
    pane::row::impacts(&mut document, &engine.impacts(graph, row)?);
    pane::report::details(&mut document, report);
    Diff {
        engine,
        package: row.package(),
        report,
        extent: Extent::Glimpse,
        opens_at: None,
        is_wanted,
    }
    .add_to(&mut document)?;
    Ok(document)
}

fn pin_of<'a>(scene: &'a Scene, package: &PackageId) -> Option<&'a CommitId> {
    scene.graph.nodes.get(package)?.pinned.as_ref()
}

fn diff(
    source: &DiffSource,
    extent: Extent,
    opens_at: Option<&Place>,
    is_wanted: IsWanted<'_>,
) -> Result<Document> {
    let mut document = Document::default();
    let made: Report;
    let (scene, package, report) = match source {
        DiffSource::Row(planned, index) => {
            let (scene, row) = (&planned.scene, &planned.rows()[*index]);
            if let Some((work, pin)) = row.work.as_ref().zip(row.change.from.as_ref()) {
                pane::diff::add_work(&mut document, &scene.engine, row.package(), pin, work);
            }
            (scene, row.package(), &*planned.reports[*index])
        }
        DiffSource::Pin(scene, package, commit) => {
            made =
                scene
                    .engine
                    .report(&scene.graph, package, pin_of(scene, package), Some(commit))?;
            (scene, package, &made)
        }
        DiffSource::Commit(scene, package, commit) => {
            let parent = add_message(&mut document, scene, package, commit)?;
            made = scene
                .engine
                .report(&scene.graph, package, parent.as_ref(), Some(commit))?;
            (scene, package, &made)
        }
    };
    let movement = labels::movement(report.from.as_ref(), report.to.as_ref());
    document.title = format!("{} {movement} · {}", package.short(), report.scope());
    Diff {
        engine: &scene.engine,
        package,
        report,
        extent,
        opens_at,
        is_wanted,
    }
    .add_to(&mut document)?;
    Ok(document)
}

/// The commit's subject, author, date and body. Gives its first parent.
fn add_message(
    document: &mut Document,
    scene: &Scene,
    package: &PackageId,
    id: &CommitId,
) -> Result<Option<CommitId>> {
    let repo = package
        .repo()
        .ok_or_else(|| Error::new(format!("{package} is not in git")))?;
    let (commit, details) = scene.engine.store().read(repo, &[id], |objects| {
        Ok((objects.commit(id)?, objects.details(id)?))
    })?;
    document.say(&commit.subject, theme::BOLD);
    let byline = format!("  {}  {}", text::date(commit.time), commit.author);
    document.push(span(id.short(), theme::ID), [span(byline, theme::DIM)]);
    for line in details.body.lines() {
        document.push(indent(), [span(line, theme::PLAIN)]);
    }
    Ok(details.first_parent)
}

fn choice(
    scene: &Scene,
    package: &PackageId,
    commit: &CommitId,
    is_wanted: IsWanted<'_>,
) -> Result<Document> {
    let mut document = Document::titled(commit.short());
    add_message(&mut document, scene, package, commit)?;
    for requirement in scene
        .graph
        .nodes
        .get(package)
        .iter()
        .flat_map(|node| &node.requirements)
    {
        if requirement
            .commit
            .as_ref()
            .is_some_and(|asked| asked.same(commit))
        {
            let how = requirement
                .version
                .as_deref()
                .map_or("its lock".into(), labels::version);
            document.say(
                format!("Asked for by {} ({how})", requirement.by.short()),
                theme::ACCENT,
            );
        }
    }
    let pin = pin_of(scene, package);
    if pin.is_some_and(|pin| pin.same(commit)) {
        document.heading("This is the pin");
        return Ok(document);
    }
    is_wanted()?;
    let report = &scene
        .engine
        .report(&scene.graph, package, pin, Some(commit))?;
    document.heading(pin.map_or("What it brings".into(), |pin| {
        format!("In place of the pin, {}", pin.short())
    }));
    pane::report::verdict(&mut document, report, &report.flags);
    // Its links would lead into a diff that this screen does not open.
    document.links.clear();
    Diff {
        engine: &scene.engine,
        package,
        report,
        extent: Extent::Glimpse,
        opens_at: None,
        is_wanted,
    }
    .add_to(&mut document)?;
    Ok(document)
}
