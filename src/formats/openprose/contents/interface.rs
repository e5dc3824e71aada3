//! What a contract asks for and promises, and how that differs between two versions.

use std::collections::HashSet;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::scan;
use crate::examine::{Contract, ContractChange, InterfaceChange, ItemChange};
use crate::text::front_matter;
use crate::util::repo_path;
use crate::{examine, text};

/// What the items of a section are to a caller. Sections with one role are spellings of each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum ItemRole {
    Input,
    Guarantee,
    Facet,
    Slot,
    Setting,
    Variable,
    Tool,
    Skill,
    Service,
}

/// Each role with its noun, in the order of the summary.
const ROLES: [(ItemRole, &str); 9] = [
    (ItemRole::Input, "input"),
    (ItemRole::Guarantee, "guarantee"),
    (ItemRole::Facet, "facet"),
    (ItemRole::Slot, "slot"),
    (ItemRole::Setting, "config key"),
    (ItemRole::Variable, "environment variable"),
    (ItemRole::Tool, "tool"),
    (ItemRole::Skill, "skill"),
    (ItemRole::Service, "inner service"),
];

const SECTIONS: [(&str, ItemRole); 10] = [
    ("Requires", ItemRole::Input),
    ("Parameters", ItemRole::Input),
    ("Ensures", ItemRole::Guarantee),
    ("Returns", ItemRole::Guarantee),
    ("Maintains", ItemRole::Guarantee),
    ("Slots", ItemRole::Slot),
    ("Config", ItemRole::Setting),
    ("Environment", ItemRole::Variable),
    ("Tools", ItemRole::Tool),
    ("Skills", ItemRole::Skill),
];

/// How much of the first paragraph replaces a missing description.
const MAX_OPENING_BYTES: usize = 400;
/// The most names that the summary gives for one role.
const NAMES_SHOWN: usize = 3;
/// Two items without a name are one item, reworded, if they share this part of their words.
const LIKENESS: f64 = 0.5;
/// With more than this many changed items in one role, those without a name are not paired.
const MAX_PAIRED: usize = 200;

#[derive(Debug)]
struct Item {
    section: &'static str,
    role: ItemRole,
    /// On one line.
    text: String,
}

impl Item {
    /// `content` in "`content`: the output to check".
    fn name(&self) -> Option<&str> {
        let (name, rest) = match self.text.strip_prefix('`') {
            Some(quoted) => quoted.split_once('`')?,
            None => self
                .text
                .split_at(self.text.find([':', ' ']).unwrap_or(self.text.len())),
        };
        let is_a_label = rest.is_empty()
            || [":", " (", " —", " –", " -"]
                .iter()
                .any(|next| rest.starts_with(next));
        if !is_a_label {
            return None;
        }
        Some(name.trim_matches('*'))
    }

    /// The text without markup.
    fn wording(&self) -> String {
        self.text.replace(['`', '*'], "")
    }

    fn as_added(&self) -> ItemChange {
        ItemChange {
            section: self.section,
            added: true,
            item: self.text.clone(),
        }
    }

    fn as_removed(&self) -> ItemChange {
        ItemChange {
            added: false,
            ..self.as_added()
        }
    }
}

#[derive(Debug, Default)]
struct Interface {
    name: String,
    kind: String,
    description: String,
    items: Vec<Item>,
}

/// Where in a contract the parser is.
#[derive(Default)]
struct Position {
    section: Option<OpenSection>,
    /// Below a `##`, which starts a service inside the contract.
    is_in_a_service: bool,
    is_in_description: bool,
    list_depth: usize,
}

/// One of the [`SECTIONS`], while the parser is below its heading.
#[derive(Clone, Copy)]
struct OpenSection {
    name: &'static str,
    role: ItemRole,
    level: HeadingLevel,
}

impl Interface {
    fn of(path: &str, contract: &str) -> Self {
        let text = scan::normalize(contract);
        let field = |key: &str| one_line(&front_matter::field(&text, key).unwrap_or_default());
        let mut interface = Self {
            name: field("name"),
            kind: field("kind"),
            description: field("description"),
            items: Vec::new(),
        };
        if interface.name.is_empty() {
            interface.name = name_by_path(path).to_owned();
        }

        let body = front_matter::body(&text);
        let mut position = Position::default();
        let mut opening = None;
        for (_, section) in examine::markdown_sections(body) {
            for (event, range) in Parser::new(section).into_offset_iter() {
                let source = &section[range];
                match event {
                    Event::Start(Tag::Heading { level, .. }) => {
                        interface.heading(source, level, &mut position);
                    }
                    Event::Start(Tag::List(_)) => position.list_depth += 1,
                    Event::End(TagEnd::List(_)) => position.list_depth -= 1,
                    Event::Start(Tag::Item) if position.list_depth == 1 => {
                        let bullet = source.split_whitespace().next().unwrap_or_default();
                        interface.item(&source.trim_start()[bullet.len()..], &position);
                    }
                    Event::Start(Tag::Paragraph | Tag::CodeBlock(_))
                        if position.list_depth == 0 =>
                    {
                        if position.is_in_description && interface.description.is_empty() {
                            interface.description = one_line(source);
                        }
                        opening.get_or_insert(source);
                        interface.item(source, &position);
                    }
                    _ => {}
                }
            }
        }
        if interface.description.is_empty()
            && let Some(opening) = opening
            && !opening.starts_with("```")
        {
            interface.description =
                one_line(&opening[..opening.floor_char_boundary(MAX_OPENING_BYTES)]);
        }
        interface
    }

    fn heading(&mut self, source: &str, level: HeadingLevel, position: &mut Position) {
        let title = source
            .lines()
            .next()
            .unwrap_or_default()
            .trim_matches(['#', ' ', '\t', '*', '`', ':']);
        let is = |name: &str| name.eq_ignore_ascii_case(title);
        position.is_in_description = !position.is_in_a_service && (is("Description") || is("Goal"));
        if let Some(open) = position.section
            && open.level < level
        {
            let section = open.name;
            if !position.is_in_a_service && matches!(section, "Maintains" | "Requires") {
                let role = if open.role == ItemRole::Input {
                    ItemRole::Input
                } else {
                    ItemRole::Facet
                };
                self.items.push(Item {
                    section,
                    role,
                    text: format!("`{title}` (facet)"),
                });
            }
            return;
        }
        position.section = SECTIONS
            .into_iter()
            .find(|(name, _)| is(name))
            .map(|(name, role)| OpenSection { name, role, level });
        if level == HeadingLevel::H2 {
            // A service is named as it is called. Other such headings are the author's own
            // sections.
            position.is_in_a_service = position.section.is_none()
                && !title.contains(|c: char| c == ' ' || c.is_uppercase());
            if position.is_in_a_service {
                self.items.push(Item {
                    section: "Services",
                    role: ItemRole::Service,
                    text: format!("`{title}`"),
                });
            }
        }
    }

    fn item(&mut self, source: &str, position: &Position) {
        let Some(OpenSection {
            name: section,
            role,
            ..
        }) = position.section
        else {
            return;
        };
        // What an inner service needs of the host, the contract needs too. Its inputs and results
        // are its own.
        if !position.is_in_a_service
            || matches!(role, ItemRole::Variable | ItemRole::Tool | ItemRole::Skill)
        {
            self.items.push(Item {
                section,
                role,
                text: one_line(source),
            });
        }
    }

    /// The items with that role that `other` does not have in the same words.
    fn items_missing_from(&self, other: &Self, role: ItemRole) -> Vec<&Item> {
        let known: HashSet<_> = other.items_with(role).map(Item::wording).collect();
        self.items_with(role)
            .filter(|item| !known.contains(&item.wording()))
            .collect()
    }

    fn items_with(&self, role: ItemRole) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.role == role)
    }

    fn kind_name(&self) -> &str {
        if self.kind.is_empty() {
            "no kind"
        } else {
            &self.kind
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn name_by_path(path: &str) -> &str {
    let stem = repo_path::file_name(path)
        .split('.')
        .next()
        .unwrap_or_default();
    let folder = repo_path::file_name(repo_path::parent(path));
    if stem == "index" && !folder.is_empty() {
        folder
    } else {
        stem
    }
}

pub fn describe(path: &str, contract: &str) -> Contract {
    let Interface {
        name, description, ..
    } = Interface::of(path, contract);
    Contract { name, description }
}

/// The items that were removed or added, and a summary. A reworded item is listed as one of each.
pub fn changes(path: &str, old: &str, new: &str) -> InterfaceChange {
    let (old, new) = (Interface::of(path, old), Interface::of(path, new));
    let mut items = Vec::new();
    let mut clauses = Vec::new();
    let mut breaking = false;
    if !old.kind.eq_ignore_ascii_case(&new.kind) {
        breaking = !old.kind.is_empty();
        clauses.push(format!("{} → {}", old.kind_name(), new.kind_name()));
    }

    for (role, noun) in ROLES {
        let removed = old.items_missing_from(&new, role);
        let added = new.items_missing_from(&old, role);
        items.extend(removed.iter().map(|item| item.as_removed()));
        items.extend(added.iter().map(|item| item.as_added()));
        let tally = Tally::of(removed, added);
        let is_relied_on = matches!(
            role,
            ItemRole::Input | ItemRole::Slot | ItemRole::Setting | ItemRole::Facet
        );
        if is_relied_on && !tally.removed.is_empty() {
            breaking = true;
        }
        match tally.clause(role, noun) {
            Some(clause) => clauses.push(clause),
            None if role == ItemRole::Input => clauses.push("inputs unchanged".to_owned()),
            None => {}
        }
    }
    // The only clause is then "inputs unchanged".
    if items.is_empty() && clauses.len() == 1 {
        clauses = vec!["interface unchanged".to_owned()];
    }
    let summary = format!("{}: {}", new.name, clauses.join("; "));
    InterfaceChange {
        items,
        contract: Some(ContractChange { summary, breaking }),
    }
}

/// What happened to the items of one role.
struct Tally<'a> {
    removed: Vec<&'a Item>,
    added: Vec<&'a Item>,
    reworded: usize,
}

impl<'a> Tally<'a> {
    fn of(lost: Vec<&'a Item>, gained: Vec<&'a Item>) -> Self {
        if lost.len().max(gained.len()) > MAX_PAIRED {
            return Self {
                removed: lost,
                added: gained,
                reworded: 0,
            };
        }
        let mut tally = Self {
            removed: Vec::new(),
            added: gained,
            reworded: 0,
        };
        for item in lost {
            match tally
                .added
                .iter()
                .position(|other| is_reworded(item, other))
            {
                Some(same) => {
                    tally.added.remove(same);
                    tally.reworded += 1;
                }
                None => tally.removed.push(item),
            }
        }
        tally
    }

    /// `1 input removed (depth), 2 reworded`. Guarantees are mostly sentences, so they are only
    /// counted.
    fn clause(&self, role: ItemRole, noun: &str) -> Option<String> {
        let names = |items: &[&Item]| {
            let mut names: Vec<_> = items
                .iter()
                .filter_map(|item| item.name())
                .take(NAMES_SHOWN)
                .collect();
            if names.is_empty() || role == ItemRole::Guarantee {
                return String::new();
            }
            if items.len() > names.len() {
                names.push("…");
            }
            format!(" ({})", names.join(", "))
        };
        let counts = [
            (
                self.removed.len(),
                format!("removed{}", names(&self.removed)),
            ),
            (self.added.len(), format!("added{}", names(&self.added))),
            (self.reworded, "reworded".to_owned()),
        ];
        let mut counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let (count, verb) = counts.next()?;
        let rest: String = counts
            .map(|(count, verb)| format!(", {count} {verb}"))
            .collect();
        Some(format!("{} {verb}{rest}", text::count(count, noun)))
    }
}

fn is_reworded(old: &Item, new: &Item) -> bool {
    if let Some((old, new)) = old.name().zip(new.name()) {
        return old == new;
    }
    let [old, new] = [old, new].map(|item| item.text.split(' ').collect::<HashSet<_>>());
    old.intersection(&new).count() as f64 >= LIKENESS * old.len().max(new.len()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(old: &str, new: &str) -> (String, bool) {
        let contract = changes("lib/gate.prose.md", old, new).contract.unwrap();
        (contract.summary, contract.breaking)
    }

    #[test]
    fn only_items_of_interface_sections_count() {
        let old = "### Requires\n\n- `a`: one\n- `b`: two\n  lines\n\n### Notes\n\n- old\n";
        let new = "### requires\r\n\r\n* `b`: two lines\r\n\r\n### Tools\r\n\r\n- `cli:curl`\r\n\r\n### Notes\r\n\r\n- new\r\n";
        let items = changes("a.prose.md", old, new).items;
        let items: Vec<_> = items
            .into_iter()
            .map(|change| (change.section, change.added, change.item))
            .collect();
        assert_eq!(
            items,
            [
                ("Requires", false, "`a`: one".into()),
                ("Tools", true, "`cli:curl`".into())
            ]
        );
        assert_eq!(
            summary(old, new),
            (
                "gate: 1 input removed (a); 1 tool added (cli:curl)".into(),
                true
            )
        );
    }

    #[test]
    fn a_changed_kind_breaks_and_a_renamed_heading_is_no_change() {
        let old = "---\nname: human-gate\nkind: service\n---\n### Requires\n- a: one\n### Ensures\n- b: two\n";
        let new = "---\nname: human-gate\nkind: function\n---\n### Parameters\n- `a`: one\n### Returns\n- b: two\n- it ends\n";
        assert_eq!(
            summary(old, new),
            (
                "human-gate: service → function; inputs unchanged; 1 guarantee added".into(),
                true
            )
        );
        assert_eq!(
            summary(old, &old.replace("Ensures", "Returns")),
            ("human-gate: interface unchanged".into(), false)
        );
    }

    #[test]
    fn a_reworded_input_is_not_a_removed_one() {
        let old = "### Requires\n- `a`: one\n- the text that is to be checked\n";
        let new = "### Requires\n- `a`: something else\n- the draft that is to be checked\n";
        assert_eq!(summary(old, new), ("gate: 2 inputs reworded".into(), false));
    }

    #[test]
    fn slots_config_skills_and_facets_are_named() {
        let old = "### Slots\n- `worker` (primary)\n### Maintains\n#### funding\n";
        let new = "### Slots\n- `drafter`\n### Config\n- `rounds` (integer): 3\n### Skills\n- pdf\n### Maintains\n#### hiring\n";
        let told = "gate: inputs unchanged; 1 facet removed (funding), 1 added (hiring); \
                    1 slot removed (worker), 1 added (drafter); 1 config key added (rounds); 1 skill added (pdf)";
        assert_eq!(summary(old, new), (told.into(), true));
    }

    #[test]
    fn an_inner_services_inputs_are_not_the_contracts_but_its_tools_are() {
        let old = "### Requires\n- a\n## review\n### Requires\n- b\n";
        let new =
            "### Requires\n- a\n## review\n### Tools\n- `cli:jq`\n## polish\n### Requires\n- c\n";
        let told = "gate: inputs unchanged; 1 tool added (cli:jq); 1 inner service added (polish)";
        assert_eq!(summary(old, new), (told.into(), false));
    }

    #[test]
    fn a_contract_is_described_by_its_own_words() {
        let described = |text| describe("tool/index.prose.md", text);
        assert_eq!(
            described("Opening.\n### Description\nDoes\nthings.\n").description,
            "Does things."
        );
        assert_eq!(
            described("# Tool\nOpening.\n"),
            Contract {
                name: "tool".into(),
                description: "Opening.".into()
            }
        );
    }
}
