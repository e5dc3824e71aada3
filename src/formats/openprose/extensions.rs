//! OpenProse's references and contracts, as the rest of the program asks for them.

use std::path::{Path, PathBuf};

use super::contents::interface;
use super::names::{self, STANDARD_LIBRARY, is_contract};
use super::source::reference::{self, Reference};
use super::source::{contract_path, lookup};
use super::{OpenProse, trial};
use crate::examine::{Contract, InterfaceChange, Usage};
use crate::git::{Objects, Store};
use crate::model::{Location, PackageId, Site};
use crate::project::{Address, Contracts, Format, ParsedReference, References, TrialFile, Trials};
use crate::util::error::{Error, Result, Warning};

/// Each is a folder of the standard library, in `packages/`.
const SHORTHANDS: [&str; 2] = ["std", "co"];

impl References for OpenProse {
    fn parse(&self, reference: &str) -> Result<ParsedReference> {
        let reference = Reference::from_argument(reference)?;
        Ok(ParsedReference {
            repo: reference.repo,
            path: reference.path,
            version: reference.version,
        })
    }

    fn expand_shorthand(&self, shorthand: &str) -> Option<&'static str> {
        SHORTHANDS.contains(&shorthand).then_some(STANDARD_LIBRARY)
    }

    fn reference_to(&self, package: &PackageId, file: &str) -> String {
        let path = contract_path::stem(file);
        if package.to_string() == STANDARD_LIBRARY
            && let Some(short) = path.strip_prefix("packages/")
            && let Some((first_folder, _)) = short.split_once('/')
            && SHORTHANDS.contains(&first_folder)
        {
            return short.to_owned();
        }
        format!("{package}/{path}")
    }

    fn usage_at(&self, site: &Site) -> Usage {
        match Reference::parse(&site.reference) {
            Ok(Some(reference)) => Usage::Parts([reference.path].into()),
            // A reference that cannot be read may use anything.
            Ok(None) | Err(_) => Usage::Whole,
        }
    }

    fn installed_file(
        &self,
        location: &Location,
        reference: &str,
        from: Option<&Path>,
        store: &Store,
    ) -> Result<(PathBuf, Option<Warning>)> {
        let format: &dyn Format = self;
        let root = format
            .find_root(location)
            .ok_or_else(|| Error::new("No OpenProse project found"))?;
        lookup::resolve_reference(&root, reference, from, store)
    }

    fn standard_library(&self) -> Option<PackageId> {
        let repo = reference::repo_id(STANDARD_LIBRARY).ok()?;
        Some(names::package(&repo))
    }
}

impl Contracts for OpenProse {
    fn describe(&self, path: &str, text: &str) -> Option<Contract> {
        if !is_contract(path) {
            return None;
        }
        Some(interface::describe(path, text))
    }

    fn interface_changes(&self, path: &str, old: &str, new: &str) -> InterfaceChange {
        if is_contract(path) {
            interface::changes(path, old, new)
        } else {
            InterfaceChange::default()
        }
    }
}

impl Trials for OpenProse {
    fn project_requiring(&self, objects: &Objects, address: &Address) -> Result<Option<TrialFile>> {
        let source = trial::source(objects, address)?;
        Ok(source.map(|text| TrialFile {
            name: trial::SOURCE,
            text,
        }))
    }
}
