//! APM's manifests: which there are, and the checks of each role.

mod deployed;
mod pinned;
mod provenance;
mod refs;
mod requirers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::contents::deliver;
use super::files::{lock, role};
use super::source::token;
use super::{
    Dependency, Environment, FORMAT, LEGACY_LOCK, LOCK, Lock, LockEntry, MANIFEST, MODULES,
    Manifest, Origin, Problem,
};
use crate::audit::{
    Audit, Auditable, Audited, Check, CheckId, Finding, PackageFindings, Place, Repository,
    characters, is_there, read,
};
use crate::text;
use crate::util::disk;

/// A folder with a manifest or a lock.
struct Folder {
    dir: PathBuf,
    /// Its files with those names, in any letter case.
    files: Vec<PathBuf>,
    env: Arc<Environment>,
}

const FILE_NAMES: [&str; 3] = [MANIFEST, LOCK, LEGACY_LOCK];

pub fn find(repository: &Repository) -> Vec<Box<dyn Auditable>> {
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in repository.named(|name| {
        FILE_NAMES
            .iter()
            .any(|known| name.eq_ignore_ascii_case(known))
    }) {
        let dir = file.parent().unwrap_or(&file).to_owned();
        let is_excluded =
            repository.is_excluded(&file) || repository.is_excluded(&dir.join(MANIFEST));
        // An `apm.yml` there is a workflow that runs apm.
        if dir == repository.top || !(is_excluded || dir.ends_with(".github/workflows")) {
            folders.entry(dir).or_default().push(file);
        }
    }
    let env = Environment::read();
    folders
        .into_iter()
        .map(|(dir, files)| {
            Box::new(Folder {
                dir,
                files,
                env: env.clone(),
            }) as Box<dyn Auditable>
        })
        .collect()
}

impl Auditable for Folder {
    fn audit(&self, audit: &Audit<'_>) -> Audited {
        let Self { dir, files, env } = self;
        token::offer_to(audit.store, env.clone());
        let path = dir.join(MANIFEST);
        let misspelled = files
            .iter()
            .filter(|file| !FILE_NAMES.iter().any(|name| file.ends_with(name)));
        let mut faults: Vec<_> = misspelled.map(|file| audit.misspelled(file)).collect();
        let has_manifest = is_there(&path);
        let manifest = match read(&path) {
            Ok(bytes) => Manifest::parse(&text::decode(&bytes), env),
            Err(error) => {
                let missing = || {
                    audit
                        .at(&path, 1)
                        .fail("The manifest is missing", "Restore it, or delete the lock.")
                };
                faults.extend(if has_manifest {
                    Some(audit.at(&path, 1).error(&error))
                } else {
                    faults.is_empty().then(missing)
                });
                Manifest::default()
            }
        };
        faults.extend(problems(
            audit,
            &path,
            &manifest.problems,
            "Correct that line.",
        ));

        let name = audit.repository.name(&path);
        // Only a manifest that is there can make its folder a package.
        let top = &audit.repository.top;
        let has_own_lock = lock::exists_in(dir) && !is_deployed(top, &lock_path(dir), env);
        if dir == top || !path.exists() || (has_own_lock && role::is_install_root(top, dir)) {
            Audited::root(
                name,
                FORMAT,
                dir.clone(),
                root(audit, dir, env, manifest, faults),
            )
        } else {
            Audited::package(
                name,
                FORMAT,
                dir.clone(),
                package(audit, dir, &manifest, faults, has_own_lock),
            )
        }
    }
}

fn lock_path(dir: &Path) -> PathBuf {
    dir.join(lock::name_in(dir))
}

/// apm deploys a skill whole, so a lock in an agent's folder may be the one that its author committed.
fn is_deployed(top: &Path, lock: &Path, env: &Environment) -> bool {
    let shelves = lock.ancestors().filter(|dir| {
        deployed::AGENT_FOLDERS
            .iter()
            .any(|name| dir.ends_with(name))
    });
    shelves
        .filter_map(Path::parent)
        .filter(|root| root.starts_with(top))
        .any(|root| {
            let (name, above) = (
                disk::relative(lock, root),
                Lock::read(root, env).ok().flatten().unwrap_or_default(),
            );
            above
                .packages
                .iter()
                .any(|entry| entry.deployed.hashes.contains_key(&name))
        })
}

fn problems(audit: &Audit<'_>, path: &Path, problems: &[Problem], fix: &str) -> Vec<Finding> {
    problems
        .iter()
        .map(|problem| audit.at(path, problem.line).fail(&problem.message, fix))
        .collect()
}

/// The graph knows a locked package by the lock's name for it, and a marketplace gives it another.
fn declaration(audit: &Audit<'_>, dir: &Path, dependency: &Dependency, lock: &Lock) -> Place {
    let origin = lock
        .get(&dependency.origin)
        .map_or(&dependency.origin, |entry| &entry.origin);
    audit
        .at(&dir.join(MANIFEST), dependency.line)
        .about(origin.id())
}

fn package(
    audit: &Audit<'_>,
    dir: &Path,
    manifest: &Manifest,
    faults: Vec<Finding>,
    has_own_lock: bool,
) -> PackageFindings {
    let lock = lock_path(dir);
    let carried = || {
        let message = "A package is not an install root, so nothing checks or uses this lock";
        audit
            .at(&lock, 1)
            .warn(message, format!("Delete it, and any {MODULES}/ beside it."))
    };
    let files = own_files(audit, dir).filter(|file| !audit.repository.is_excluded(file));
    PackageFindings {
        manifest: faults,
        declares_dependencies: !manifest.dependencies.is_empty(),
        carried_lock: has_own_lock.then(carried),
        hidden: files
            .flat_map(|file| characters::in_file(audit, file))
            .collect(),
        remote: audit
            .online
            .then(|| refs::declared(audit, dir, &manifest.dependencies, &Lock::default())),
    }
}

/// The files below `dir` that are neither installed nor those of a manifest further down.
fn own_files<'a>(audit: &Audit<'a>, dir: &'a Path) -> impl Iterator<Item = &'a Path> + use<'a> {
    let repository = audit.repository;
    repository.below(dir).filter(move |file| {
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != dir);
        !folders.any(|folder| {
            folder.ends_with(MODULES)
                || (repository.lists(&folder.join(MANIFEST)) && !repository.is_installed(folder))
        })
    })
}

/// An install root, as far as its files could be read.
struct Root<'a> {
    audit: &'a Audit<'a>,
    dir: &'a Path,
    /// What deployed files are named from.
    deploy_dir: PathBuf,
    lock_path: PathBuf,
    env: &'a Arc<Environment>,
    manifest: Manifest,
    lock: Lock,
}

impl Root<'_> {
    fn pin(&self, entry: &LockEntry) -> Place {
        self.audit
            .at(&self.lock_path, entry.line)
            .about(entry.origin.id())
    }

    fn ref_consistency(&self, lock_is_whole: bool) -> Vec<Finding> {
        let spelled = |version: Option<&str>| {
            version.map_or("the default branch".into(), |name| format!("`{name}`"))
        };
        let mismatch = |dependency: &Dependency| {
            let (id, asked) = (dependency.origin.id(), dependency.version.as_deref());
            let place = declaration(self.audit, self.dir, dependency, &self.lock);
            let message = match self.lock.get(&dependency.origin) {
                None if lock_is_whole => format!("{id} is not in the lock"),
                Some(entry) if !entry.answers(asked) => {
                    let commit = entry
                        .commit
                        .as_ref()
                        .map(|commit| format!(" at {}", commit.short()));
                    let (asked, locked) = (
                        spelled(asked),
                        spelled(entry.asked()) + &commit.unwrap_or_default(),
                    );
                    format!("{id} asks for {asked}, and the lock has {locked}")
                }
                _ => return None,
            };
            Some(place.fail(
                message,
                format!("Run `prosedeps install`, and commit {LOCK}."),
            ))
        };
        let packages = self
            .manifest
            .dependencies
            .iter()
            .filter(|entry| !entry.origin.is_server());
        packages.filter_map(mismatch).collect()
    }

    /// Entries whose source is not the one that the manifest's `replace` rules give.
    fn other_replacements(&self) -> Vec<Finding> {
        let differs = |entry: &&LockEntry| {
            self.manifest.replace.get(&entry.origin) != entry.replacement.as_ref()
        };
        let finding = |entry: &LockEntry| {
            let message = format!(
                "{MANIFEST} and the lock differ on the `replace` rule for {}",
                entry.origin.id()
            );
            self.pin(entry)
                .fail(message, format!("Run `apm install`, and commit {LOCK}."))
        };
        self.lock
            .packages
            .iter()
            .filter(differs)
            .map(finding)
            .collect()
    }

    /// An older lock may not say that an entry is transitive, so those with the keys `required` are let off.
    fn orphans(&self, required: &BTreeSet<String>) -> Vec<Finding> {
        let orphan = |entry: &LockEntry| {
            let message = format!(
                "{} is in the lock, and not in {MANIFEST}",
                entry.origin.id()
            );
            self.pin(entry).fail(
                message,
                format!("Run `apm install` to drop it, and commit {LOCK}."),
            )
        };
        let undeclared = self.lock.orphans(&self.manifest.dependencies);
        undeclared
            .filter(|entry| !required.contains(&entry.origin.key()))
            .map(orphan)
            .collect()
    }
}

/// The lock, and what keeps it from being whole.
fn read_lock(
    audit: &Audit<'_>,
    dir: &Path,
    env: &Environment,
    manifest: &Manifest,
) -> (Lock, Vec<Finding>) {
    let path = lock_path(dir);
    if !is_there(&path) {
        let first = manifest
            .dependencies
            .iter()
            .find(|entry| !matches!(entry.origin, Origin::Lsp(_)));
        let missing = first.map(|first| {
            let message = format!("The install root declares dependencies, and has no {LOCK}");
            audit
                .at(&dir.join(MANIFEST), first.line)
                .fail(message, format!("Run `apm install`, and commit {LOCK}."))
        });
        return (Lock::default(), Vec::from_iter(missing));
    }
    match read(&path).map(|bytes| Lock::parse(&text::decode(&bytes), env)) {
        Ok(lock) => {
            let faults = problems(
                audit,
                &path,
                &lock.problems,
                "Correct that line, or restore the lock from git.",
            );
            (lock, faults)
        }
        Err(error) => (Lock::default(), vec![audit.at(&path, 1).error(&error)]),
    }
}

fn root(
    audit: &Audit<'_>,
    dir: &Path,
    env: &Arc<Environment>,
    mut manifest: Manifest,
    mut faults: Vec<Finding>,
) -> Vec<Check> {
    let (manifest_path, lock_path) = (dir.join(MANIFEST), lock_path(dir));
    for entry in manifest
        .dependencies
        .extract_if(.., |entry| matches!(entry.origin, Origin::Parent(_)))
    {
        let place = audit
            .at(&manifest_path, entry.line)
            .about(entry.origin.id());
        faults.push(place.fail(
            "`git: parent` means nothing in an install root",
            "Give a local `path`, or a URL.",
        ));
    }
    let (lock, mut lock_faults) = read_lock(audit, dir, env, &manifest);
    let waits = |faults: &[Finding], path: &Path, what: &str, check: CheckId| {
        let (message, fix) = (
            format!("This check needs the whole {what}"),
            format!("Make `{}` pass.", check.name()),
        );
        (!faults.is_empty()).then(|| audit.at(path, 1).unchecked(message, fix))
    };
    let no_manifest = waits(&faults, &manifest_path, "manifest", CheckId::ManifestParse);
    // Only a whole manifest can tell that no lock is needed.
    lock_faults.extend(
        no_manifest
            .clone()
            .filter(|_| lock_faults.is_empty() && !lock_path.exists()),
    );
    let no_lock = waits(&lock_faults, &lock_path, "lock", CheckId::LockfileExists);
    let of_lock =
        |id, findings: Vec<Finding>| Check::new(id, findings.into_iter().chain(no_lock.clone()));

    // The first URL that is given for a repo stands, and only the manifest knows of ssh.
    let declared = manifest
        .dependencies
        .iter()
        .filter_map(|entry| entry.origin.git());
    for git in declared.chain(lock.packages.iter().filter_map(LockEntry::source)) {
        audit.store.use_url(&git.repo, &git.url);
        audit.store.use_path(&git.repo, &git.path);
    }
    for (git, pin) in lock
        .packages
        .iter()
        .filter_map(|entry| entry.source().zip(entry.commit.as_ref()))
    {
        audit.store.expect(&git.repo, pin, &git.path);
    }
    let root = Root {
        audit,
        dir,
        deploy_dir: env.deploy_dir(dir),
        lock_path: lock_path.clone(),
        env,
        manifest,
        lock,
    };
    // This comes first, so that the manifests of the pins are in the cache when the requirers are read.
    let pinned = pinned::check(&root);
    let requirers = requirers::check(&root);
    let mut mismatches = root.ref_consistency(no_lock.is_none());
    mismatches.extend(requirers.refused);
    match &no_manifest {
        Some(waiting) => mismatches.push(waiting.clone()),
        None => mismatches.extend(root.other_replacements()),
    }
    let orphans = no_manifest.map_or_else(
        || root.orphans(&requirers.required),
        |waiting| vec![waiting],
    );
    let remote = audit.online.then(|| {
        let declared = refs::declared(audit, dir, &root.manifest.dependencies, &root.lock);
        of_lock(CheckId::RefsExist, [declared, refs::pinned(&root)].concat())
    });
    let deployed = deployed::check(&root);
    let own =
        own_files(audit, dir).filter(|file| deliver::is_primitive(&disk::relative(file, dir)));
    let own = own
        .chain([&*manifest_path, &lock_path])
        .flat_map(|file| characters::in_file(audit, file));

    let checks = [
        Check::new(CheckId::ManifestParse, faults),
        Check::new(
            CheckId::LockfileExists,
            lock_faults
                .into_iter()
                .chain(audit.ignored_lock(&lock_path)),
        ),
        of_lock(CheckId::RefConsistency, mismatches),
        of_lock(CheckId::NoOrphanedPackages, orphans),
        of_lock(CheckId::DeployedFilesPresent, deployed.missing),
        of_lock(CheckId::ContentIntegrity, deployed.altered),
        of_lock(CheckId::Drift, pinned.drift),
        Check::new(
            CheckId::HiddenCharacters,
            own.chain(deployed.hidden).chain(pinned.hidden),
        ),
    ];
    checks.into_iter().chain(remote).collect()
}
