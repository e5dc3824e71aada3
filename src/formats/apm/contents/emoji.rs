//! The flag emoji of England, Scotland and Wales are made of tag characters. They hide nothing, but
//! apm refuses to install a package that has one.

use crate::examine::Delivery;
use crate::git::Objects;
use crate::model::{Flag, FlagKind};
use crate::util::error::Result;

/// How each of the three starts.
const START: &str = "🏴\u{E0067}\u{E0062}";

/// One flag for each new or changed file that has such an emoji.
pub fn flags(objects: &Objects, old: Option<&Delivery>, new: &Delivery) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    for (name, file) in new.files() {
        if old.is_some_and(|old| old.files().get(name) == Some(file)) {
            continue;
        }
        let Some(text) = Delivery::text_of(objects, name, file)? else {
            continue;
        };
        let Some((before, _)) = text.split_once(START) else {
            continue;
        };
        let line = before.matches('\n').count() + 1;
        let message = format!(
            "apm refuses to install {}:{line}: its flag emoji is made of tag characters",
            file.path
        );
        flags.push(
            Flag::new(FlagKind::HiddenCharacters, message)
                .at(&file.path, line)
                .only_warning(),
        );
    }
    Ok(flags)
}
