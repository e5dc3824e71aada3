//! What a contract promises and asks for: the items of its interface sections.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::scan;
use crate::examine::{InterfaceChange, ItemChange};

const SECTIONS: [&str; 7] = ["Requires", "Ensures", "Parameters", "Returns", "Maintains", "Environment", "Tools"];

/// Each list item or paragraph of an interface section, on one line.
fn items(contract: &str) -> Vec<(&'static str, String)> {
    let text = scan::normalize(contract);
    let body = &text[scan::front_matter(&text).map_or(0, |(_, end)| end)..];
    let events: Vec<_> = Parser::new(body).into_offset_iter().collect();
    let (mut items, mut section, mut lists) = (Vec::new(), None, 0);
    for (at, (event, range)) in events.iter().enumerate() {
        let mut take = |skip_bullet: usize| {
            let words: Vec<_> = body[range.clone()].split_whitespace().skip(skip_bullet).collect();
            items.extend(section.map(|(name, _)| (name, words.join(" "))));
        };
        match event {
            Event::Start(Tag::Item) if lists == 1 => take(1),
            Event::Start(Tag::Paragraph | Tag::CodeBlock(_)) if lists == 0 => take(0),
            Event::Start(Tag::List(_)) => lists += 1,
            Event::End(TagEnd::List(_)) => lists -= 1,
            Event::Start(Tag::Heading { level, .. }) => {
                let title = scan::plain(&events[at + 1..]);
                let named =
                    SECTIONS.into_iter().find(|name| name.eq_ignore_ascii_case(title.trim().trim_end_matches(':')));
                section = named.map(|name| (name, *level)).or(section.filter(|(_, open)| open < level));
            }
            _ => {}
        }
    }
    items
}

/// Items that one version has and the other lacks, by section; a reworded item is one of each.
pub fn changes(_path: &str, old: &str, new: &str) -> InterfaceChange {
    let (old, new) = (items(old), items(new));
    let only = |these: &[(&'static str, String)], those: &[(&'static str, String)], added| {
        let those: std::collections::HashSet<_> = those.iter().collect();
        let lacking = these.iter().filter(|item| !those.contains(item));
        lacking.map(|(section, item)| ItemChange { section, added, item: item.clone() }).collect::<Vec<_>>()
    };
    let mut changes = [only(&old, &new, false), only(&new, &old, true)].concat();
    changes.sort_by_key(|change| SECTIONS.iter().position(|name| *name == change.section));
    InterfaceChange { items: changes, contract: None }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_items_of_interface_sections_count() {
        let old = "### Requires\n\n- `a`: one\n- `b`: two\n  lines\n\n### Notes\n\n- old\n";
        let new = "### requires\r\n\r\n* `b`: two lines\r\n\r\n### Tools\r\n\r\n- `cli:curl`\r\n\r\n### Notes\r\n\r\n- new\r\n";
        let changes: Vec<_> = super::changes("a.prose.md", old, new)
            .items
            .into_iter()
            .map(|change| (change.section, change.added, change.item))
            .collect();
        assert_eq!(changes, [("Requires", false, "`a`: one".into()), ("Tools", true, "`cli:curl`".into())]);
    }
}
