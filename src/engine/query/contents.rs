//! What a package offers: its contracts or skills.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::engine::Engine;
use crate::engine::plan::report::delivery;
use crate::examine::{Delivery, Usage};
use crate::formats;
use crate::model::{CommitId, Graph, PackageId};
use crate::text::front_matter;
use crate::util::disk::MAX_FILE_BYTES;
use crate::util::error::Result;

/// A contract or skill.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Item {
    /// Relative to the top of the package's repo.
    pub path: String,
    /// What to type in order to use it.
    pub reference: String,
    pub description: String,
    #[serde(skip)]
    pub is_used: bool,
}

impl Engine {
    /// Lists the items that the project uses first. It uses none of a package outside `graph`.
    pub fn contents(
        &self,
        graph: &Graph,
        package: &PackageId,
        commit: &CommitId,
    ) -> Result<Vec<Item>> {
        let Some(repo) = package.repo() else {
            return Ok(Vec::new());
        };
        let format = formats::get(package.format);
        let node = graph.nodes.get(package);
        let is_pinned_there = node.is_some_and(|node| node.pinned.as_ref() == Some(commit));
        let usage = node.map(|_| self.usages(graph).remove(package).unwrap_or(Usage::Whole));
        let mut items = self.store.read(repo, &[commit], |objects| {
            let folder = match graph.folder_of(package) {
                folder if is_pinned_there => folder.to_owned(),
                last_known => format.locate(objects, package, commit, last_known)?,
            };
            let at_that_path = PackageId::git(package.format, repo.clone(), &folder);
            let delivered = match &usage {
                Some(usage) => delivery(objects, &at_that_path, commit, usage)?,
                None => Delivery::default(),
            };
            let mut items = Vec::new();
            for entry in objects.entries(commit, &folder)? {
                if !entry.is_file() || !format.is_content(&entry.path) {
                    continue;
                }
                let text = if objects.size(&entry)? <= MAX_FILE_BYTES {
                    objects.text(&entry)?
                } else {
                    String::new()
                };
                items.push(Item {
                    reference: match format.extensions().references {
                        Some(references) => references.reference_to(package, &entry.path),
                        None => package.to_string(),
                    },
                    description: description(&text),
                    is_used: delivered.includes(&entry.path),
                    path: entry.path,
                });
            }
            Ok(items)
        })?;
        items.sort_by_key(|item| !item.is_used);
        Ok(items)
    }
}

/// The `description` in the front matter, or else the first paragraph.
fn description(markdown: &str) -> String {
    const MAX_BYTES_READ: usize = 16 << 10;
    let start = &markdown[..markdown.floor_char_boundary(MAX_BYTES_READ)];
    match front_matter::field(start, "description") {
        Some(description) => description.split_whitespace().collect::<Vec<_>>().join(" "),
        None => first_paragraph(front_matter::body(start)),
    }
}

fn first_paragraph(markdown: &str) -> String {
    let mut text = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Paragraph) => text.clear(),
            Event::Text(more) | Event::Code(more) => text += &more,
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            Event::End(TagEnd::Paragraph) => return text,
            _ => {}
        }
    }
    String::new()
}
