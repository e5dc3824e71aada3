//! From a name on the command line to the packages that it stands for.

use std::collections::BTreeSet;

use crate::engine::Engine;
use crate::git::{Rev, Store};
use crate::model::{CommitId, Decision, Goal, Graph, PackageId, RepoId, Request};
use crate::util::error::{Error, Result, Warning};
use crate::{formats, text};

/// The packages for each of `names`: a full name, or its last parts, or a repo.
pub fn select(graph: &Graph, names: &[String]) -> Result<Vec<PackageId>> {
    let mut packages = Vec::new();
    for name in names {
        packages.extend(select_one(graph, name)?);
    }
    Ok(packages)
}

fn comparable(name: &str) -> String {
    let name = name
        .trim()
        .trim_start_matches("https://")
        .trim_end_matches('/')
        .to_lowercase();
    name.trim_end_matches(".git").to_owned()
}

fn select_one(graph: &Graph, name: &str) -> Result<Vec<PackageId>> {
    let typed = comparable(name);
    let wanted = formats::references()
        .expand_shorthand(&typed)
        .unwrap_or(&typed);
    let ends_with_wanted =
        |name: &str| format!("/{}", comparable(name)).ends_with(&format!("/{wanted}"));

    let is_its_name = |id: &PackageId| comparable(&id.to_string()) == wanted;
    let ends_its_repo = |id: &PackageId| {
        id.repo()
            .is_some_and(|repo| ends_with_wanted(repo.as_str()))
    };
    let ends_its_name = |id: &PackageId| ends_with_wanted(&id.to_string());
    let lies_in_it =
        |id: &PackageId| wanted.starts_with(&format!("{}/", comparable(&id.to_string())));
    let rules: [&dyn Fn(&PackageId) -> bool; 4] =
        [&is_its_name, &ends_its_repo, &ends_its_name, &lies_in_it];
    for fits in rules {
        let found: Vec<_> = graph
            .packages()
            .map(|(id, _)| id)
            .filter(|id| fits(id))
            .cloned()
            .collect();
        let repos: BTreeSet<_> = found.iter().map(PackageId::repo).collect();
        if repos.len() > 1 {
            let error = Error::new(format!(
                "`{name}` is ambiguous: it matches several repositories"
            ));
            return Err(error
                .details(found.iter().map(ToString::to_string))
                .hint("Use the full name."));
        }
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let names: Vec<_> = graph.packages().map(|(id, _)| id.to_string()).collect();
    let nearest = text::nearest(name, names.iter().map(String::as_str));
    let error = Error::new(format!(
        "`{}` is not a dependency of this project",
        text::redact(name)
    ));
    Err(error
        .details(nearest.map(|name| format!("The nearest is {name}")))
        .hint("Run `prosedeps tree` to list the dependencies."))
}

/// The request for `update NAME…`, where a name may end in `@REV`, and a warning for each package that is held.
pub fn update_request(engine: &Engine, names: &[String]) -> Result<(Request, Vec<Warning>)> {
    let mut request = Request::new(Goal::Update(None));
    let mut warnings = Vec::new();
    if names.is_empty() {
        return Ok((request, warnings));
    }
    let graph = engine.inspect()?.graph;
    let mut named = BTreeSet::new();
    for argument in names {
        // An `@` that starts a folder's name, or stands in a package's own, starts no version.
        let is_a_package = select_one(&graph, argument)
            .is_ok_and(|found| found.iter().any(|id| id.to_string().contains('@')));
        let start = argument
            .match_indices('@')
            .map(|(at, _)| at)
            .find(|&at| at > 0 && !argument[..at].ends_with('/'));
        let (name, rev) = match start.filter(|_| !is_a_package) {
            Some(at) => (&argument[..at], Some(&argument[at + 1..])),
            None => (argument.as_str(), None),
        };
        for package in select_one(&graph, name)? {
            match (rev, package.repo()) {
                (Some(rev), Some(repo)) => {
                    let decision = take(engine.store(), repo, rev)?;
                    request.decisions.insert(package.clone(), decision);
                }
                (Some(_), None) => {
                    return Err(Error::new(format!(
                        "{package} is not a git dependency, so `@REV` cannot be used"
                    )));
                }
                (None, _) if graph.nodes[&package].held => {
                    let warning = Warning::new(format!("{package} is held, so it was not updated"));
                    warnings.push(warning.hint(format!(
                        "Run `prosedeps unhold {package}` to allow updates."
                    )));
                }
                (None, _) => {}
            }
            named.insert(package);
        }
    }
    request.goal = Goal::Update(Some(named));
    Ok((request, warnings))
}

fn take(store: &Store, repo: &RepoId, rev: &str) -> Result<Decision> {
    if rev.is_empty() {
        return Err(
            Error::new("Missing revision after `@`").hint("Add a tag, a branch or a commit.")
        );
    }
    let commit = store.locate(
        repo,
        &if rev == "HEAD" {
            Rev::Head
        } else {
            Rev::Name(rev.to_owned())
        },
    )?;
    let is_a_tag =
        CommitId::parse(rev).is_none() && store.tags(repo)?.iter().any(|(tag, _)| tag == rev);
    Ok(Decision::Take {
        commit,
        tag: is_a_tag.then(|| rev.to_owned()),
    })
}
