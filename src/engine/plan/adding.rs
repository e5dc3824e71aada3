//! Whether `add` means skills, or an OpenProse reference.
//!
//! It meant only the latter before skills could be added, so that wins wherever both are possible.

use crate::formats;
use crate::git::{GitUrl, Store};
use crate::model::{Goal, Location, PackageId, Scope, Selection};
use crate::project::{Catalog, CatalogContent, Format};
use crate::util::disk;
use crate::util::error::{ErrorKind, Result};

pub fn selection(source: &str, names: &[String]) -> Box<Selection> {
    let (format, _) = formats::with_catalogs();
    Box::new(Selection {
        project: PackageId::project(format),
        source: source.to_owned(),
        names: names.to_vec(),
    })
}

pub fn add_goal(
    location: &Location,
    store: &Store,
    source: &str,
    names: &[String],
) -> Result<Goal> {
    let location = formats::outside_installed(location);
    if !names.is_empty() || means_skills(&location, store, source)? {
        return Ok(Goal::AddNamed(selection(source, names)));
    }
    Ok(Goal::Add(source.to_owned()))
}

fn means_skills(location: &Location, store: &Store, source: &str) -> Result<bool> {
    let openprose = formats::with_references();
    let (skills, catalogs) = formats::with_catalogs();
    let first_word = source.trim().split(['/', '@']).next().unwrap_or_default();
    let is_shorthand = formats::references().expand_shorthand(first_word).is_some();
    if is_shorthand || has_project(openprose, location)? {
        return Ok(false);
    }
    let is_a_url = matches!(GitUrl::parse_pasted(source), Ok(Some(_)));
    if !is_a_url && formats::references().parse(source).is_err() {
        return Ok(source.contains(std::path::is_separator));
    }
    let catalog = match catalogs.look_up(source, store) {
        Ok(Some(catalog)) => catalog,
        Ok(None) => return Ok(false),
        // A reference may name a version of a repo whose default branch is missing.
        Err(error) if error.kind == ErrorKind::Absent => return Ok(false),
        Err(error) => return Err(error),
    };
    let has_contracts = has_content_of(openprose, &catalog, store)?;
    let has_skills_project = has_project(formats::get(skills), location)?;
    Ok(match catalog.holds {
        CatalogContent::NamedPackage => true,
        CatalogContent::OnePackage => !has_contracts || has_skills_project,
        CatalogContent::SomePackages => !has_contracts,
        // Then the error says that it has no skills, and no other lockfile is started.
        CatalogContent::Nothing => !has_contracts && has_skills_project,
    })
}

fn has_project(format: &dyn Format, location: &Location) -> Result<bool> {
    if location.scope == Scope::User
        && let Some(directories) = format.extensions().agent_folders
    {
        return Ok(directories.user_project(&disk::home()?).exists());
    }
    match format.find_root(location) {
        Some(root) if root.is_dir() => Ok(format.open(&root)?.exists()),
        _ => Ok(false),
    }
}

fn has_content_of(format: &dyn Format, catalog: &Catalog, store: &Store) -> Result<bool> {
    let Catalog { repo, commit, .. } = catalog;
    let entries = store.read(repo, &[commit], |objects| objects.list(commit, ""))?;
    Ok(entries.iter().any(|entry| format.is_content(&entry.path)))
}
