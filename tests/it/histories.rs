//! Random histories in a project with all three formats. After every command:
//!
//! 1. Everything that the user wrote is in place, or in a folder that a command has named.
//! 2. `undo` gives back the exact files and modes, with no network and no cache.
//! 3. A write changes only the packages that it lists, and a failed one changes nothing.
//! 4. What is installed is what the lock names.
//! 5. After a kill, the project is exactly as before the write or exactly as after it.
#![cfg(debug_assertions)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::support::*;
use crate::{apm_world, skills_world};

/// Deploys the pinned skill as apm does: it empties the skill's folder first, and records a hash.
const APM: &str = r#"
commit=$(sed -n 's/.*resolved_commit: //p' apm.lock.yaml)
download=apm_modules/acme/toolkit
if [ ! -d $download ]; then
    mkdir -p $download
    git --git-dir ~/../remotes/git.example.test/acme/toolkit.git show "$commit:SKILL.md" > $download/SKILL.md
    echo "{\"resolved_commit\": \"$commit\"}" > $download/.apm-pin
fi
rm -rf .claude/skills/toolkit
mkdir -p .claude/skills/toolkit
cp $download/SKILL.md .claude/skills/toolkit/
echo "{\"deployed\": \"$commit\"}" > .claude/settings.json
hash=$(sha256 < $download/SKILL.md)
sed "s|sha256:[0-9a-f]*|sha256:$hash|" apm.lock.yaml > ~/lock && cat ~/lock > apm.lock.yaml
"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    OpenProse,
    Apm,
    Skills,
}

const FORMATS: [Format; 3] = [Format::OpenProse, Format::Apm, Format::Skills];

impl Format {
    fn folder(self) -> String {
        match self {
            Self::OpenProse => format!("deps/{A}"),
            Self::Apm => ".claude/skills/toolkit".to_owned(),
            Self::Skills => skills_world::COPY.to_owned(),
        }
    }

    fn main_file(self) -> String {
        match self {
            Self::OpenProse => format!("{}/main.prose.md", self.folder()),
            Self::Apm | Self::Skills => format!("{}/SKILL.md", self.folder()),
        }
    }

    fn package(self) -> String {
        match self {
            Self::OpenProse => A.to_owned(),
            Self::Apm => KIT.to_owned(),
            Self::Skills => format!("{}/one", skills_world::REPO),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Edit {
    /// Far from what upstream changes.
    AppendLine,
    /// The line that upstream changes.
    ExtendVersionLine,
    AddFile,
    AddVirtualEnv,
    MakePrivate,
    OpenInFinder,
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Release(Format),
    Edit(Format, Edit),
    /// A colleague's lock arrives, with the newest release.
    PullLock(Format),
    Run(&'static [&'static str]),
    /// The command is killed at this one of its steps.
    Kill(&'static [&'static str], usize),
}

const COMMANDS: [&[&str]; 7] = [
    &["install"],
    &["install", "--replace-edits"],
    &["update"],
    &["update", "--keep-going"],
    &["update", "--replace-edits"],
    &["undo"],
    &["undo", "--replace-edits"],
];

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let format = || prop::sample::select(&FORMATS[..]);
    let command = || prop::sample::select(&COMMANDS[..]);
    let edit = prop::sample::select(vec![
        Edit::AppendLine,
        Edit::ExtendVersionLine,
        Edit::AddFile,
        Edit::AddVirtualEnv,
        Edit::MakePrivate,
        Edit::OpenInFinder,
    ]);
    let step = prop_oneof![
        4 => format().prop_map(Step::Release),
        4 => (format(), edit).prop_map(|(format, edit)| Step::Edit(format, edit)),
        1 => format().prop_map(Step::PullLock),
        3 => command().prop_map(Step::Run),
        2 => (command(), 1..24usize).prop_map(|(command, step)| Step::Kill(command, step)),
    ];
    prop::collection::vec(step, 12..20)
}

/// The content and the mode of each file, and the mode of each folder.
type Files = BTreeMap<PathBuf, (String, u32)>;

fn files_in(project: &Path) -> Files {
    let is_compared = |name: &std::ffi::OsStr| name != ".git" && name != "apm_modules";
    let mut files = Files::new();
    let walk = WalkDir::new(project).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| is_compared(entry.file_name())) {
        let entry = entry.unwrap();
        let content = fs::read_to_string(entry.path()).unwrap_or_default();
        let mode = entry
            .path()
            .symlink_metadata()
            .unwrap()
            .permissions()
            .mode();
        let name = entry.path().strip_prefix(project).unwrap();
        files.insert(name.to_owned(), (content, mode));
    }
    files
}

#[track_caller]
fn assert_same(found: &Files, expected: &Files, what: &str) {
    for path in found.keys().chain(expected.keys()) {
        assert_eq!(
            found.get(path),
            expected.get(path),
            "{what}: {}",
            path.display()
        );
    }
}

struct History {
    w: World,
    /// The commit and the text of each release, oldest first.
    releases: Vec<(Format, String, String)>,
    /// Each is unique, and was typed by the user.
    marks: Vec<String>,
    /// All that the commands have printed.
    output: String,
}

impl History {
    fn start() -> Self {
        let mut w = World::new();
        w.fake_apm(Some(APM));
        let path = format!("{}:{}", w.env["PATH"], std::env::var("PATH").unwrap());
        w.env.insert("PATH".into(), path);
        w.needs(&[A]);
        w.write(".claude/settings.json", "{}");
        let mut history = Self {
            w,
            releases: Vec::new(),
            marks: Vec::new(),
            output: String::new(),
        };
        for format in FORMATS {
            history.release(format);
            history.pull_lock(format);
        }
        history.w.ok(&["install", "--include", "skills"]);
        history
    }

    fn release(&mut self, format: Format) {
        let text = format!("Version {}.", self.releases.len());
        let body = format!("{text}\n\nThe middle.\n\nThe end.");
        let commit = match format {
            Format::OpenProse => self
                .w
                .publish(A, &[("main.prose.md", &format!("{body}\n"))]),
            Format::Apm => self.w.apm_skill(KIT, &body),
            Format::Skills => self.w.release(&text),
        };
        self.releases.push((format, commit, text));
    }

    fn pull_lock(&self, format: Format) {
        let newest = self.releases.iter().rfind(|(of, ..)| *of == format);
        let (_, commit, text) = newest.unwrap();
        match format {
            Format::OpenProse => self.w.write("prose.lock", lock_text(&[(A, commit)])),
            Format::Skills => self.w.lock_one(text, json!({ "ref": commit })),
            Format::Apm => {
                let skill =
                    apm_world::skill("toolkit", &format!("{text}\n\nThe middle.\n\nThe end."));
                let digest = Sha256::digest(skill);
                let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
                let (folder, file) = (format.folder(), format.main_file());
                let fields = [
                    "package_type: claude_skill",
                    &format!("deployed_files: [{folder}, {file}]"),
                    &format!("deployed_file_hashes: {{{file}: sha256:{hash}}}"),
                ];
                self.w
                    .apm_project(&[KIT], &[apm_world::entry(KIT, commit, &fields)]);
            }
        }
    }

    fn edit(&mut self, format: Format, edit: Edit) {
        let mark = format!("mark-{}-end", self.marks.len());
        let (folder, main_file) = (format.folder(), format.main_file());
        let text = self.w.read(&main_file);
        match edit {
            Edit::AppendLine => self.w.write(&main_file, format!("{text}{mark}\n")),
            Edit::ExtendVersionLine => {
                let edited = text.replacen("Version", &format!("{mark} Version"), 1);
                self.w.write(&main_file, edited);
            }
            Edit::AddFile => self.w.write(&format!("{folder}/notes/{mark}.md"), &mark),
            Edit::AddVirtualEnv => self.w.write(&format!("{folder}/.venv/{mark}"), &mark),
            Edit::OpenInFinder => return self.w.write(&format!("{folder}/.DS_Store"), "junk"),
            Edit::MakePrivate => {
                let private = fs::Permissions::from_mode(0o600);
                return fs::set_permissions(self.w.project.join(main_file), private).unwrap();
            }
        }
        self.marks.push(mark);
    }

    fn run(&mut self, command: &[&str], fail_at: &str) -> Ran {
        let arguments = [command, &["--include", "skills", "--json"]].concat();
        let mut command = self.w.command(&arguments);
        let ran = Ran::from(command.env("PROSEDEPS_FAIL_AT", fail_at).output().unwrap());
        self.output += &ran.stderr;
        ran
    }

    fn files(&self) -> Files {
        files_in(&self.w.project)
    }

    fn newest_write(&self) -> Option<PathBuf> {
        let writes = fs::read_dir(self.w.project.join(".git/prosedeps/writes-v2")).ok()?;
        writes.map(|entry| entry.unwrap().path()).max()
    }

    fn run_and_check(&mut self, command: &[&str]) {
        let before = self.files();
        let last_write = self.newest_write();
        let ran = self.run(command, "");
        let after = self.files();
        if ran.code != Some(0) {
            let reasons = [
                "would be overwritten",
                "nothing to undo",
                "has changed since",
            ];
            assert!(
                reasons.iter().any(|reason| ran.has(reason)),
                "{}",
                ran.stderr
            );
            assert_same(&after, &before, "a failed command changed files");
            return;
        }
        if self.newest_write() == last_write {
            assert_same(&after, &before, "files changed, and it cannot be undone");
            return;
        }
        assert_changes_are_listed(&ran, &before, &after);

        let (cache, hidden_cache) = (self.w.cache.clone(), self.w.top.join("hidden-cache"));
        fs::rename(&cache, &hidden_cache).unwrap();
        self.run(&["undo", "--offline"], "").exits(0);
        assert_same(&self.files(), &before, "undo");
        self.run(&["undo", "--offline"], "").exits(0);
        assert_same(&self.files(), &after, "redo");
        if cache.exists() {
            fs::remove_dir_all(&cache).unwrap();
        }
        fs::rename(hidden_cache, cache).unwrap();
    }

    fn kill_and_check(&mut self, command: &[&str], step: usize) {
        let before = self.files();
        self.w.shell("rm -rf ../twin && cp -pR . ../twin").exits(0);
        self.run(&[command, &["-C", "../twin"]].concat(), "");
        let after = files_in(&self.w.top.join("twin"));

        if self.run(command, &format!("kill:{step}")).code == Some(137) {
            let interrupted = self.files();
            self.run(&["tree"], "");
            assert_same(&self.files(), &interrupted, "`tree` wrote something");
            // Nothing is held, so all that this does is recover.
            self.run(&["unhold", "alpha"], "").exits(0);
        }
        let recovered = self.files();
        if recovered != before {
            assert_same(&recovered, &after, "neither before nor after");
        }
    }

    fn assert_nothing_is_lost(&self) {
        let mut found = format!("{:?}", self.files());
        let kept = fs::read_dir(self.w.project.join(".git/prosedeps/kept"));
        for folder in kept.into_iter().flatten() {
            let folder = folder.unwrap().path();
            if self.output.contains(folder.to_str().unwrap()) {
                found += &format!("{:?}", files_in(&folder));
            }
        }
        for mark in &self.marks {
            assert!(found.contains(mark), "{mark} is lost:\n{}", self.output);
        }
    }

    fn assert_a_repair_installs_the_pins(&mut self) {
        self.run(&["install", "--replace-edits"], "").exits(0);
        let tree = self.run(&["tree"], "").json();
        for package in tree["packages"].as_array().unwrap() {
            assert_eq!(package["presence"], "installed", "{package}");
            let mut releases = self.releases.iter();
            let pinned = releases.find(|(_, commit, _)| package["commit"] == **commit);
            let (format, _, text) = pinned.unwrap();
            let installed = self.w.read(&format.main_file());
            assert!(
                installed.contains(text) && !installed.contains("mark-"),
                "{installed}"
            );
        }
    }
}

fn assert_changes_are_listed(ran: &Ran, before: &Files, after: &Files) {
    let listed = format!("{} {}", ran.json()["installed"], ran.json()["removed"]);
    for format in FORMATS {
        let of_package = |files: &Files| {
            let mut files = files.clone();
            files.retain(|path, _| path.starts_with(format.folder()));
            files
        };
        if of_package(before) != of_package(after) {
            assert!(
                listed.contains(&format.package()),
                "{format:?}: {}",
                ran.stdout
            );
        }
    }
}

fn config() -> Config {
    let cases = std::env::var("PROPTEST_CASES").ok();
    Config {
        cases: cases.map_or(12, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn nothing_is_lost_in_any_history(steps in steps()) {
        let mut history = History::start();
        for step in steps {
            match step {
                Step::Release(format) => history.release(format),
                Step::Edit(format, edit) => history.edit(format, edit),
                Step::PullLock(format) => history.pull_lock(format),
                Step::Run(command) => history.run_and_check(command),
                Step::Kill(command, step) => history.kill_and_check(command, step),
            }
            history.assert_nothing_is_lost();
        }
        history.assert_a_repair_installs_the_pins();
        history.assert_nothing_is_lost();
    }
}
