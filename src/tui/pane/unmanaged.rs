//! A skill that no lockfile names.

use super::{markdown, package, report};
use crate::engine::Unmanaged;
use crate::install::files::FileSet;
use crate::model::{Flag, flags_to_show};
use crate::text;
use crate::tui::document::{Document, indent};
use crate::tui::theme;
use crate::tui::theme::span;
use crate::util::disk;
use crate::util::disk::MAX_FILE_BYTES;

/// `flags` is `None` until the skill has been examined.
pub fn summary(unmanaged: &Unmanaged, flags: Option<&Vec<Flag>>) -> Document {
    let mut document = Document::titled(&unmanaged.package.name);
    document.add_line("In no lockfile. Press enter to read it.", theme::WARN);
    match flags {
        Some(flags) => report::add_flags(&mut document, &flags_to_show(flags)),
        None => document.add_line("Looking for flags…", theme::DIM),
    }
    document.add_line(&unmanaged.package.description, theme::PLAIN);
    package::add_cost(&mut document, unmanaged.package.cost);
    document.heading("Installed in");
    for place in unmanaged.places() {
        document.push(indent(), [span(place, theme::PLAIN)]);
    }
    document.gap();
    let name = shell_words::quote(&unmanaged.package.name);
    let advice = format!("If it is from a git repo, run `prosedeps adopt {name} --from SOURCE`.");
    document.add_line(advice, theme::DIM);
    document
}

/// Its files as they are, the definitions first.
pub fn page(unmanaged: &Unmanaged, flags: &[Flag], files: &FileSet) -> Document {
    let mut document = Document::titled(&unmanaged.package.name);
    report::add_flags(&mut document, flags);
    let mut files: Vec<_> = files.iter().collect();
    files.sort_by_key(|(path, _)| !path.ends_with("SKILL.md"));
    for (path, file) in files {
        document.heading(format!("━━ {}", disk::with_slashes(path)));
        let size = file.bytes.len() as u64;
        if text::is_binary(&file.bytes) || size > MAX_FILE_BYTES {
            document.add_line(format!("Not shown ({})", text::size(size)), theme::DIM);
        } else {
            markdown::add_source(&mut document, &text::decode(&file.bytes));
        }
    }
    document
}
