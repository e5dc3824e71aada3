//! The flags that a change gets for its effect on other packages.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Destination;
use super::reports::ReportCache;
use crate::engine::plan::usages::Usages;
use crate::git::Store;
use crate::model::{Change, Flag, FlagKind, Graph, PackageId, Plan};

/// A bump's side effects are in the plan only while the bump is accepted. They are kept here so
/// that its row still shows them once it is skipped.
#[derive(Default)]
pub struct SideEffects(HashMap<Destination, BTreeSet<Flag>>);

impl SideEffects {
    pub fn of(&self, change: &Change) -> impl Iterator<Item = &Flag> + use<'_> {
        self.0.get(&Destination::of(change)).into_iter().flatten()
    }

    pub fn add_new_dependency(&mut self, cause: &Change, dependency: &PackageId) {
        let message = format!("Adds a new dependency: {dependency}");
        self.add(cause, Flag::new(FlagKind::NewDependency, message));
    }

    /// A new or updated package may use more files of a package whose pin does not change. The
    /// flags on those files go to every change above that package.
    pub fn add_newly_used_files(
        &mut self,
        store: &Store,
        reports: &mut ReportCache,
        plan: &Plan,
        usages: &Usages,
    ) {
        let mut inputs = Vec::new();
        for (id, node) in plan.graph.packages() {
            if let Some(pin) = &node.pinned
                && node.commit == node.pinned
                && usages.differ(id, pin)
            {
                inputs.push(usages.report_input(id, Some(pin), Some(pin)));
            }
        }
        for (input, report) in inputs.iter().zip(reports.get_all(store, &inputs)) {
            let package = &input.package;
            let requirers = plan.graph.ancestors(plan.graph.parents(package));
            for change in &plan.changes {
                if change.is_skipped() || !requirers.contains(&change.package) {
                    continue;
                }
                for flag in &report.flags {
                    let flag = Flag {
                        message: format!("Uses more files of {package}: {}", flag.message),
                        file: None,
                        line: None,
                        ..flag.clone()
                    };
                    self.add(change, flag);
                }
            }
        }
    }

    fn add(&mut self, cause: &Change, flag: Flag) {
        let flags = self.0.entry(Destination::of(cause)).or_default();
        flags.insert(flag);
    }
}

pub type ChangesByPackage<'a> = BTreeMap<&'a PackageId, &'a Change>;

pub fn by_package(plan: &Plan) -> ChangesByPackage<'_> {
    let changes = plan.changes.iter();
    changes.map(|change| (&change.package, change)).collect()
}

/// The accepted bumps that add the package of `change`, directly or through other new packages.
/// Empty if the package is not new, or if the project itself requires it.
pub fn bumps_that_add(
    change: &Change,
    graph: &Graph,
    changes: &ChangesByPackage<'_>,
) -> Vec<PackageId> {
    let mut to_visit = graph.parents(&change.package);
    if change.from.is_some() || to_visit.iter().any(|parent| parent.is_project()) {
        return Vec::new();
    }
    // Saves a walk for every package of a first install.
    if changes.values().all(|change| change.from.is_none()) {
        return Vec::new();
    }
    let mut bumps = BTreeSet::new();
    let mut visited = BTreeSet::new();
    while let Some(id) = to_visit.pop() {
        let Some(requirer) = changes.get(id) else {
            continue;
        };
        if !visited.insert(id) {
            continue;
        }
        if requirer.from.is_none() {
            to_visit.extend(graph.parents(id));
        } else if !requirer.is_skipped() {
            bumps.insert(id.clone());
        }
    }
    bumps.into_iter().collect()
}
