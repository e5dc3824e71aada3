//! A source that uses a package, for `inspect`.

use super::resolve::snapshot::is_scanned;
use super::source::contract_path;
use super::source::reference::Reference;
use crate::git::Objects;
use crate::project::Address;
use crate::util::error::Result;

pub const SOURCE: &str = "trial.prose.md";

/// Uses the contract at `address`, or else each contract below it. `None` if there is none.
pub fn source(objects: &Objects, address: &Address) -> Result<Option<String>> {
    let Address { repo, path, commit } = address;
    let mut contracts = Vec::new();
    for candidate in contract_path::candidates(path) {
        if !path.is_empty()
            && is_scanned(&candidate)
            && let Some(contract) = objects.entry(commit, &candidate)?
        {
            contracts.push(contract);
        }
    }
    // Only the first candidate that exists is used.
    contracts.truncate(1);
    if contracts.is_empty() {
        contracts = objects.entries(commit, path)?;
    }

    let mut uses = String::new();
    for contract in contracts.iter().filter(|entry| is_scanned(&entry.path)) {
        let reference = format!("{repo}/{}@{commit}", contract.path);
        // A contract that no reference can name is only reachable through another contract, and is
        // found from there.
        if let Ok(Some(parsed)) = Reference::parse(&reference)
            && parsed.path == contract.path
            && !reference.contains('"')
        {
            uses += &format!("use \"{reference}\"\n");
        }
    }
    if uses.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!("### Execution\n\n```prose\n{uses}```\n")))
}
