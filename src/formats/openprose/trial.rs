//! A source that uses a package, for `inspect`.

use super::resolve::snapshot::is_scanned;
use super::source::contract_path;
use super::source::reference::Reference;
use crate::git::Objects;
use crate::project::Address;
use crate::util::error::Result;

pub const SOURCE: &str = "trial.prose.md";

/// It uses the contract at the address, or else each contract below it. `None` where there is none.
pub fn source(objects: &Objects, address: &Address) -> Result<Option<String>> {
    let Address { repo, path, commit } = address;
    let mut contracts = Vec::new();
    for candidate in contract_path::candidates(path)
        .into_iter()
        .filter(|file| !path.is_empty() && is_scanned(file))
    {
        contracts.extend(objects.entry(commit, &candidate)?);
    }
    contracts.truncate(1);
    if contracts.is_empty() {
        contracts = objects.entries(commit, path)?;
    }

    let mut uses = String::new();
    for contract in contracts.iter().filter(|entry| is_scanned(&entry.path)) {
        let reference = format!("{repo}/{}@{commit}", contract.path);
        // One that no reference can name reaches an agent only through another, and is found from there.
        let can_be_named = matches!(Reference::parse(&reference), Ok(Some(parsed)) if parsed.path == contract.path);
        if can_be_named && !reference.contains('"') {
            uses += &format!("use \"{reference}\"\n");
        }
    }
    Ok((!uses.is_empty()).then(|| format!("### Execution\n\n```prose\n{uses}```\n")))
}
