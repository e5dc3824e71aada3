//! Filling the tree: from the disk at once, then from the remotes and the audit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::mailbox::Mailbox;
use crate::audit::{Role, Severity};
use crate::engine::{Engine, Recovery, Session};
use crate::model::{Graph, Node, PackageId, Plan};
use crate::project::Presence;
use crate::tui::browse::{Finding, Installed, Loaded};
use crate::tui::message::{Message, Ticket};
use crate::util::error::{Error, ErrorKind, Result};
use crate::{audit, engine};

pub struct Loader<'a> {
    pub ticket: Ticket,
    pub session: &'a Session,
    pub engine: Arc<Engine>,
    pub mailbox: &'a Arc<Mailbox>,
}

impl Loader<'_> {
    /// Makes no request.
    pub fn show_what_is_on_disk(&self) -> Result<Graph> {
        let mut offline = self.session.clone();
        offline.settings.offline = true;
        let on_disk = Engine::open(
            &offline.location,
            offline.store(self.mailbox.clone()),
            Recovery::Report,
        )?;
        let mut plan = on_disk.inspect()?;
        if !self.session.settings.offline {
            // What is not in the cache is about to be fetched.
            plan.errors.retain(|error| error.kind != ErrorKind::Offline);
            for node in plan.graph.nodes.values_mut() {
                node.error.take_if(|error| error.kind == ErrorKind::Offline);
            }
        }
        Ok(self.show(plan))
    }

    fn show(&self, mut plan: Plan) -> Graph {
        let graph = plan.graph.clone();
        let installed = graph
            .nodes
            .iter()
            .map(|(id, node)| (id.clone(), self.installed(id, node)))
            .collect();
        plan.warnings
            .splice(0..0, self.engine.notices().iter().cloned());
        let loaded = Loaded {
            engine: self.engine.clone(),
            plan,
            installed,
        };
        self.mailbox
            .send(Message::Loaded(self.ticket, Ok(Box::new(loaded))));
        graph
    }

    fn installed(&self, id: &PackageId, node: &Node) -> Installed {
        let presence = if id.repo().is_some() {
            self.engine.presence(id, node)
        } else {
            Presence::Installed
        };
        let absence = (presence == Presence::Missing).then(|| self.engine.absence(id, node));
        Installed {
            directory: self.engine.directory(id),
            presence,
            absence,
        }
    }

    pub fn ask_remotes_and_audit(&self, graph: &Graph) -> Result<()> {
        let Self {
            ticket,
            engine,
            mailbox,
            ..
        } = self;
        let is_uncached = |(id, node): (&PackageId, &Node)| match (id.repo(), &node.pinned) {
            (Some(repo), Some(pin)) => !engine.store().has(repo, pin),
            // A commit that has to be recovered from the history is not known without it.
            _ => id.group().is_some(),
        };
        let lacks_commits = graph.packages().any(is_uncached);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                engine.remotes(graph, |package, remote| {
                    mailbox.send(Message::Remote(*ticket, package, remote))
                })
            });
            // What the cache lacked may add to the tree.
            if lacks_commits {
                let mut found = self.show(
                    engine
                        .inspect_showing(|graph| mailbox.send(Message::Growing(*ticket, graph)))?,
                );
                found.nodes.retain(|id, node| {
                    graph
                        .nodes
                        .get(id)
                        .is_some_and(|known| known.pinned != node.pinned || !known.is_locked())
                });
                engine.remotes(&found, |package, remote| {
                    mailbox.send(Message::Remote(*ticket, package, remote))
                });
            }
            mailbox.send(Message::Findings(*ticket, self.findings()));
            Ok(())
        })
    }

    /// Each finding goes on its package's row; those on the project itself, or on a package inside it, on the project's.
    fn findings(&self) -> BTreeMap<PackageId, Vec<Finding>> {
        let engine = &self.engine;
        let mut by_row: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let report = match engine::audit(
            &self.session.location,
            engine.store(),
            &audit::Options::default(),
        ) {
            Ok(report) => report,
            Err(error) => {
                let project = PackageId::project(engine.first_format());
                return BTreeMap::from([(
                    project,
                    vec![Finding {
                        failed: true,
                        problem: error,
                    }],
                )]);
            }
        };
        for manifest in report.manifests() {
            let project = PackageId::project(engine.project(manifest.format).format());
            let root = engine.directory(&project);
            let is_ours = manifest.root == root && manifest.format == project.format;
            let is_inside = manifest.role() == Role::Package && manifest.root.starts_with(&root);
            if !is_ours && !is_inside {
                continue;
            }
            for (check, found) in manifest.findings() {
                if !matches!(found.severity(), Severity::Warn | Severity::Fail) {
                    continue;
                }
                let problem = Error::new(format!(
                    "{}: {} ({}:{})",
                    check.name(),
                    found.message,
                    found.file,
                    found.line
                ));
                let problem = problem.details(found.details.clone()).hint(&found.fix);
                let row = found
                    .package
                    .clone()
                    .filter(|_| is_ours)
                    .unwrap_or(project.clone());
                by_row.entry(row).or_default().push(Finding {
                    failed: found.severity() == Severity::Fail,
                    problem,
                });
            }
        }
        by_row
    }
}
