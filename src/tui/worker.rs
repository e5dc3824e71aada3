//! Runs every job that touches git or the disk, off the UI thread.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::{self, Sender},
    },
    time::{Duration, Instant},
};

use super::{
    Start, detail,
    document::Document,
    message::{DiffSource, Finding, Job, Loaded, Message, Reading, Ticket},
    picker,
    review::Planned,
};
use crate::{
    audit::{self, Role, Severity},
    engine::{self, ApplyOptions, Approver, Decisions, Engine, Examined, Examiner, Recovery, Session},
    error::{Error, Kind, Result},
    examine::Detail,
    git::{Event, Observer, Progress, Store},
    model::{Goal, PackageId, RepoId, Request},
    project::Applied,
    sync::{Cancel, RUNTIME, Unpoisoned},
    words,
};

/// The lines of diff that follow a row's facts.
const GLIMPSE: usize = 400;

struct Post {
    sender: Sender<Message>,
    /// Off until the user asks for something, so that merely opening the tree never prompts.
    may_prompt: AtomicBool,
}

impl Post {
    fn send(&self, message: Message) {
        self.sender.send(message).ok();
    }
}

impl Observer for Post {
    fn event(&self, event: Event) {
        if let Event::Output(line) = event {
            self.send(Message::Output(line));
        }
    }

    fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut()) {
        if self.may_prompt.load(Ordering::SeqCst) {
            let ((go, cleared), (_until_done, done)) = (mpsc::channel(), mpsc::channel());
            self.send(Message::Prompt { repo: repo.clone(), go, done });
            if cleared.recv().is_ok() {
                ask();
            }
        }
    }
}

struct Shared {
    session: Session,
    store: Arc<Store>,
    post: Arc<Post>,
    /// The tree only stands in until the review opens, so its remotes are not asked.
    one_shot: bool,
    force: bool,
    min_age: Option<Duration>,
    /// The ticket of the newest reading. An older one gives up.
    reading: AtomicU64,
    /// Held during a write.
    writing: Mutex<()>,
}

pub struct Worker(Arc<Shared>);

impl Worker {
    pub fn new(mut session: Session, start: &Start, sender: Sender<Message>) -> Self {
        // Its own signal, since leaving the screen stops the work too and is no interrupt.
        session.cancel = Cancel::default();
        let post = Arc::new(Post { sender, may_prompt: AtomicBool::new(start.goal.is_some()) });
        let store = session.store(post.clone());
        Self(Arc::new(Shared {
            session,
            store,
            post,
            one_shot: start.goal.is_some(),
            force: start.force,
            min_age: start.min_age,
            reading: AtomicU64::new(0),
            writing: Mutex::default(),
        }))
    }

    pub fn start(&self, job: Job) {
        match job {
            Job::Read(ticket, _) => self.0.reading.store(ticket, Ordering::SeqCst),
            Job::Load { afresh: false, .. } => {}
            _ => self.0.post.may_prompt.store(true, Ordering::SeqCst),
        }
        let shared = self.0.clone();
        RUNTIME.spawn_blocking(move || shared.run(job));
    }

    pub fn progress(&self) -> Vec<Progress> {
        self.0.store.progress()
    }

    pub fn cancel(&self) {
        self.0.session.cancel.cancel();
    }
}

impl Drop for Worker {
    /// Lets a write take itself back, and gives the fetches a moment to end their child processes and remove their
    /// half-written packs.
    fn drop(&mut self) {
        self.cancel();
        drop(self.0.writing.locked());
        let began = Instant::now();
        while !self.progress().is_empty() && began.elapsed() < Duration::from_millis(500) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Shared {
    fn engine(&self) -> Result<Arc<Engine>> {
        Engine::open(&self.session.location, self.store.clone(), Recovery::Wait).map(Arc::new)
    }

    fn run(&self, job: Job) {
        let answer = match job {
            Job::Load { ticket, afresh } => match self.load(ticket, afresh) {
                Ok(()) => return,
                Err(error) => Message::Loaded(ticket, Err(error)),
            },
            Job::Plan(ticket, goal) => Message::Planned(ticket, self.plan(ticket, goal).map(Box::new)),
            Job::Replan(ticket, planned, decisions) => {
                self.store.forget(false);
                Message::Planned(
                    ticket,
                    Planned::make(planned.engine.clone(), planned.examiner.clone(), decisions, drop).map(Box::new),
                )
            }
            Job::Write(planned) => {
                Message::Written(self.write(&planned.engine, &planned.examined, Approver::Person(&planned.decisions)))
            }
            Job::Hold(package, held) => Message::Held(self.hold(package, held)),
            Job::Commits(ticket, row) => Message::Items(ticket, picker::commits(&self.store, &row)),
            Job::Contracts(ticket, package, commit) => {
                Message::Items(ticket, picker::contracts(&self.store, &package, &commit))
            }
            Job::Read(ticket, reading) => Message::Document(ticket, self.read(ticket, *reading)),
        };
        self.post.send(answer);
    }

    fn write(&self, engine: &Engine, examined: &Examined, approver: Approver<'_>) -> Result<Applied> {
        let _writing = self.writing.locked();
        let approved = engine::approve(examined, approver).map_err(|mut refusals| refusals.swap_remove(0))?;
        engine.apply(approved, ApplyOptions { force: self.force, ..ApplyOptions::default() })
    }

    fn hold(&self, package: PackageId, held: bool) -> Result<String> {
        let name = package.short();
        let (goal, said) = match held {
            true => (Goal::Hold([package].into()), format!("{name} is held: updates leave it alone")),
            false => (Goal::Unhold([package].into()), format!("{name} is no longer held")),
        };
        let engine = self.engine()?;
        let examined = Examiner::default().examine(&engine, &Request::new(goal), drop)?;
        self.write(&engine, &examined, Approver::Policy)?;
        Ok(said)
    }

    fn load(&self, ticket: Ticket, afresh: bool) -> Result<()> {
        self.store.forget(afresh);
        let show = |engine: &Engine| {
            let mut plan = engine.inspect()?;
            plan.warnings.splice(0..0, engine.notices().iter().cloned());
            let uncached = |error: &Error| error.kind == Kind::Offline && !self.session.settings.offline;
            plan.errors.retain(|error| !uncached(error));
            plan.graph.nodes.values_mut().for_each(|node| _ = node.error.take_if(|error| uncached(error)));
            let graph = plan.graph.clone();
            let presence = graph
                .packages()
                .filter(|(id, _)| id.repo().is_some())
                .map(|(id, node)| (id.clone(), engine.presence(id, node)))
                .collect();
            let roots: BTreeMap<_, _> = graph.nodes.keys().map(|id| (id.clone(), engine.directory(id))).collect();
            self.post.send(Message::Loaded(ticket, Ok(Box::new(Loaded { plan, presence, roots }))));
            Ok::<_, Error>(graph)
        };
        let mut on_disk = self.session.clone();
        on_disk.settings.offline = true;
        let graph = show(&Engine::open(&on_disk.location, on_disk.store(self.post.clone()), Recovery::Report)?)?;

        if self.one_shot {
            return Ok(());
        }
        let engine = self.engine()?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                engine.remotes(&graph, |package, remote| self.post.send(Message::Remote(ticket, package, remote)))
            });
            // What the cache lacked may add to the tree.
            if !engine.notices().is_empty()
                || graph.packages().any(|(id, node)| {
                    id.repo().zip(node.pinned.as_ref()).is_some_and(|(repo, pin)| !self.store.has(repo, pin))
                })
            {
                show(&engine)?;
            }
            // A repository that cannot be audited can still be browsed.
            if let Ok(report) = engine::audit(&self.session.location, &self.store, &audit::Options::default()) {
                self.post.send(Message::Findings(ticket, findings(&engine, &report)));
            }
            Ok(())
        })
    }

    fn plan(&self, ticket: Ticket, goal: Option<Goal>) -> Result<Planned> {
        self.store.forget(false);
        let engine = self.engine()?;
        let goal = match goal {
            Some(goal) => engine.can_apply(&goal).map(|()| goal)?,
            None => engine.undo_goal(1, self.force)?,
        };
        let examiner = Arc::new(Mutex::new(Examiner::new(self.min_age, Detail::Full)));
        Planned::make(engine, examiner, Decisions::new(goal), |graph| self.post.send(Message::Growing(ticket, graph)))
    }

    fn read(&self, ticket: Ticket, reading: Reading) -> Result<Document> {
        let wanted = || if self.reading.load(Ordering::SeqCst) == ticket { Ok(()) } else { Err(Error::cancelled()) };
        wanted()?;
        match reading {
            Reading::Detail(mut document, planned, row) => {
                let report = planned.engine.report_to_show(&planned.plan().graph, &row)?;
                detail::impacts(&mut document, &planned.engine.impacts(&planned.plan().graph, &row)?);
                detail::report(&mut document, &report);
                document.add_diff(&planned.engine, row.package(), &report, false, GLIMPSE, &wanted)?;
                Ok(document)
            }
            Reading::Diff { source, all_files } => {
                let (engine, package, report) = match source {
                    DiffSource::Row(planned, row) => (
                        planned.engine.clone(),
                        row.package().clone(),
                        planned.engine.report_to_show(&planned.plan().graph, &row)?,
                    ),
                    DiffSource::Pin(graph, package, commit) => {
                        let (engine, pin) =
                            (self.engine()?, graph.nodes.get(&package).and_then(|node| node.pinned.as_ref()));
                        let report = engine.report(&graph, &package, pin, Some(&commit))?;
                        (engine, package, Arc::new(report))
                    }
                };
                let mut document = Document::titled(format!(
                    "{} {} · {}",
                    package.short(),
                    words::movement(report.from.as_ref(), report.to.as_ref()),
                    words::scope(&report)
                ));
                document.add_diff(&engine, &package, &report, all_files, usize::MAX, &wanted)?;
                Ok(document)
            }
            Reading::Lock(planned) => Ok(Document::of_edits(planned.plan())),
            Reading::File(package, commit, path) => {
                let repo = package.repo().ok_or_else(|| Error::new(format!("{package} is not in git")))?;
                let text = self.store.read(repo, &[&commit], |objects| {
                    objects.entry(&commit, &path)?.map(|entry| objects.text(&entry)).transpose()
                })?;
                Ok(Document::of_markdown(&path, &text.unwrap_or_default()))
            }
        }
    }
}

/// Each finding goes on its package's row; those on the project itself, or on a package inside it, on the project's.
fn findings(engine: &Engine, report: &audit::Report) -> BTreeMap<PackageId, Vec<Finding>> {
    let mut by_row: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for manifest in report.manifests() {
        let project = PackageId::project(engine.project(manifest.format).format());
        let root = engine.directory(&project);
        let is_ours = manifest.root == root && manifest.format == project.format;
        let is_inside = manifest.role() == Role::Package && manifest.root.starts_with(&root);
        if !is_ours && !is_inside {
            continue;
        }
        for (check, found) in
            manifest.findings().filter(|(_, found)| matches!(found.severity(), Severity::Warn | Severity::Fail))
        {
            let problem = Error::new(format!("{}: {} ({}:{})", check.name(), found.message, found.file, found.line));
            let finding = Finding {
                failed: found.severity() == Severity::Fail,
                problem: problem.details(found.details.clone()).hint(&found.fix),
            };
            by_row
                .entry(found.package.clone().filter(|_| is_ours).unwrap_or(project.clone()))
                .or_default()
                .push(finding);
        }
    }
    by_row
}
