//! `review` and `inspect`: changes that are only to be read.

use serde_json::{Value, json};

use super::args::{ChangesArgs, InspectArgs};
use super::summary::{Section, code};
use super::{Context, Failure, Outcome, fail_on, summary};
use crate::engine::{Changes, Item, Range, Row};
use crate::util::error::{Error, Warning};
use crate::{engine, tui};

pub fn review(context: &Context, args: &ChangesArgs) -> Outcome {
    let console = &context.console;
    let range = Range {
        base: args.base.clone(),
        head: args.head.clone(),
    };
    let review = engine::review(&context.session.location, &range, &context.store())?;
    console.stop_bars();
    let warnings: Vec<&Warning> = review
        .roots
        .iter()
        .flat_map(|root| &root.examined.plan().warnings)
        .collect();
    warnings.iter().for_each(|warning| console.warning(warning));

    let changed: Vec<_> = review
        .roots
        .iter()
        .filter(|root| !root.examined.rows().is_empty())
        .cloned()
        .collect();
    let markdown = review_markdown(&changed, &review.errors);
    if let Some(file) = &args.summary {
        context.write_summary(file, &markdown)?;
    }
    if console.json {
        let changes: Vec<_> = changed.iter().flat_map(rows_json).collect();
        console.print_json(
            &json!({ "changes": changes, "warnings": warnings, "errors": review.errors }),
        );
    } else if context.is_interactive() && !changed.is_empty() {
        let title = |root: &str| {
            if root.is_empty() {
                review.title.clone()
            } else {
                format!("{root}: {}", review.title)
            }
        };
        show(
            context,
            changed
                .iter()
                .map(|changes| (title(&changes.root), changes.clone()))
                .collect(),
        )?;
    } else {
        console.raw(&markdown);
    }

    end_with(context, &review.errors)?;
    let is_flagged = changed
        .iter()
        .flat_map(|root| root.examined.rows())
        .any(|row| !row.flags.is_empty());
    if args.exit_code && is_flagged {
        Err(Failure(Vec::new()))
    } else {
        Ok(())
    }
}

fn review_markdown(changed: &[Changes], errors: &[Error]) -> String {
    let mut parts = Vec::new();
    if !errors.is_empty() {
        parts.push(summary::markdown(
            "Dependency changes",
            &[],
            &[summary::errors("Not reviewed", errors)],
        ));
    }
    for Changes { root, examined, .. } in changed {
        let place = if root.is_empty() {
            String::new()
        } else {
            format!(" in {}", code(root))
        };
        parts.push(summary::markdown(
            &format!("Dependency changes{place}"),
            examined.rows(),
            &[],
        ));
    }
    if parts.is_empty() {
        parts.push("## Dependency changes\n\nNo pin changed.\n".to_owned());
    }
    parts.join("\n")
}

fn rows_json(changes: &Changes) -> Vec<Value> {
    let with_root = |row: &Row| {
        let mut value = summary::change_json(&row.change, Some(row));
        value["root"] = json!(changes.root);
        value
    };
    changes.examined.rows().iter().map(with_root).collect()
}

pub fn inspect(context: &Context, args: &InspectArgs) -> Outcome {
    let console = &context.console;
    let trial = engine::try_package(&args.reference, &context.store())?;
    console.stop_bars();
    let (plan, rows) = (trial.changes.examined.plan(), trial.changes.examined.rows());
    plan.warnings
        .iter()
        .for_each(|warning| console.warning(warning));

    let contents_of = |row: &Row| {
        trial
            .contents
            .get(row.package())
            .map_or(&[][..], Vec::as_slice)
    };
    let line = |item: &Item| match item.description.is_empty() {
        true => code(&item.path),
        false => format!("{}: {}", code(&item.path), code(&item.description)),
    };
    let mut sections = vec![summary::errors("Not examined", &plan.errors)];
    sections.extend(rows.iter().map(|row| Section {
        title: format!("Contents of {}", code(&row.package().to_string())),
        lines: contents_of(row).iter().map(line).collect(),
    }));
    let markdown = summary::markdown(&code(&trial.title), rows, &sections);
    if let Some(file) = &args.summary {
        context.write_summary(file, &markdown)?;
    }
    if console.json {
        let with_contents = |row: &Row| {
            let mut value = summary::change_json(&row.change, Some(row));
            value["contents"] = json!(contents_of(row));
            value
        };
        let changes: Vec<_> = rows.iter().map(with_contents).collect();
        console.print_json(
            &json!({ "changes": changes, "warnings": plan.warnings, "errors": plan.errors }),
        );
    } else if context.is_interactive() && !rows.is_empty() {
        show(context, vec![(trial.title.clone(), trial.changes.clone())])?;
    } else {
        console.raw(&markdown);
    }

    end_with(context, &plan.errors)?;
    let is_flagged = rows.iter().any(|row| !row.flags.is_empty());
    if args.exit_code && is_flagged {
        Err(Failure(Vec::new()))
    } else {
        Ok(())
    }
}

fn show(context: &Context, titled: Vec<(String, Changes)>) -> Outcome {
    let start = tui::Start {
        opening: tui::Opening::Changes(titled),
        ..tui::Start::default()
    };
    tui::run(context.session.clone(), start)?;
    Ok(())
}

/// The JSON that was printed holds the errors already.
fn end_with(context: &Context, errors: &[Error]) -> Outcome {
    if !context.console.json || errors.is_empty() {
        return fail_on(errors);
    }
    errors.iter().for_each(|error| context.console.error(error));
    Err(Failure(Vec::new()))
}
