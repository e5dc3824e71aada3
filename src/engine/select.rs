//! From a name on the command line to the packages that it stands for.

use std::collections::BTreeSet;

use crate::{
    error::{Error, Result},
    formats,
    model::{Graph, PackageId},
    text,
};

/// The packages for each of `names`: a full name, or its last parts, or a repo.
pub fn select(graph: &Graph, names: &[String]) -> Result<Vec<PackageId>> {
    let mut packages = Vec::new();
    for name in names {
        packages.extend(select_one(graph, name)?);
    }
    Ok(packages)
}

fn comparable(name: &str) -> String {
    let name = name.trim().trim_start_matches("https://").trim_end_matches('/').to_lowercase();
    name.trim_end_matches(".git").to_owned()
}

fn select_one(graph: &Graph, name: &str) -> Result<Vec<PackageId>> {
    let typed = comparable(name);
    let wanted = formats::ALL.iter().find_map(|format| format.full_name(&typed)).unwrap_or(&typed);
    let ends_with_wanted = |name: &str| format!("/{}", comparable(name)).ends_with(&format!("/{wanted}"));

    let is_its_name = |id: &PackageId| comparable(&id.to_string()) == wanted;
    let ends_its_repo = |id: &PackageId| id.repo().is_some_and(|repo| ends_with_wanted(repo.as_str()));
    let ends_its_name = |id: &PackageId| ends_with_wanted(&id.to_string());
    let lies_in_it = |id: &PackageId| wanted.starts_with(&format!("{}/", comparable(&id.to_string())));
    let rules: [&dyn Fn(&PackageId) -> bool; 4] = [&is_its_name, &ends_its_repo, &ends_its_name, &lies_in_it];
    for fits in rules {
        let found: Vec<_> = graph.packages().map(|(id, _)| id).filter(|id| fits(id)).cloned().collect();
        let repos: BTreeSet<_> = found.iter().map(PackageId::repo).collect();
        if repos.len() > 1 {
            let error = Error::new(format!("`{name}` fits more than one repository"));
            return Err(error.details(found.iter().map(ToString::to_string)).hint("Give the full name."));
        }
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let names: Vec<_> = graph.packages().map(|(id, _)| id.to_string()).collect();
    let nearest = text::nearest(name, names.iter().map(String::as_str));
    let error = Error::new(format!("`{}` is not a dependency of this project", text::redact(name)));
    Err(error.details(nearest.map(|name| format!("The nearest is {name}"))).hint("`prosedeps tree` lists them."))
}
