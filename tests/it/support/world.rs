//! A scratch home, cache and project, and the repos that every `https://` URL is rewritten to.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Host, Terminal, system};

const DAY: u64 = 86_400;

/// What a commit does to one path.
#[derive(Clone, Copy)]
pub enum File<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Executable(&'a str),
    Symlink(&'a str),
    Submodule,
    Deleted,
}

/// A contract whose script uses `references`.
pub fn contract(references: &[&str]) -> String {
    let uses: String = references
        .iter()
        .map(|reference| format!("use \"{reference}\"\n"))
        .collect();
    format!("### Execution\n\n```prose\n{uses}```\n")
}

pub fn lock_text(pins: &[(&str, &str)]) -> String {
    pins.iter()
        .map(|(repo, commit)| format!("{repo} {commit}\n"))
        .collect()
}

/// `text` in Unicode tag characters.
pub fn hidden(text: &str) -> String {
    text.chars()
        .filter_map(|c| char::from_u32(0xE0000 + c as u32))
        .collect()
}

pub fn as_strs(strings: &[String]) -> Vec<&str> {
    strings.iter().map(String::as_str).collect()
}

pub fn as_str_pairs(pairs: &[(String, String)]) -> Vec<(&str, &str)> {
    pairs
        .iter()
        .map(|(a, b)| (a.as_str(), b.as_str()))
        .collect()
}

/// 1.2 MB that git cannot compress, so that fetching it takes more than one read.
pub fn incompressible_bytes() -> Vec<u8> {
    let numbers = (0..300_000u32).map(|n| n.wrapping_mul(2_654_435_761));
    numbers.flat_map(u32::to_le_bytes).collect()
}

/// The exit code and output of a command that has finished.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that each text is on stdout or stderr.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(
                self.has(text),
                "no {text:?} in:\n{}\n{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.has(text),
            "{text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}

pub struct World {
    _scratch: tempfile::TempDir,
    pub top: PathBuf,
    pub home: PathBuf,
    pub cache: PathBuf,
    pub project: PathBuf,
    /// `<remotes>/<host>/<owner>/<repo>.git` are bare repos.
    pub remotes: PathBuf,
    /// The whole environment of every program that is run.
    pub env: BTreeMap<String, String>,
    /// The program that starts prosedeps, and its first arguments.
    pub launcher: Vec<String>,
    /// The next commit's day, where 0 is 400 days ago. Each commit moves it on by one.
    pub day: Cell<u64>,
    day_zero: u64,
}

impl World {
    /// With the remotes reached as local paths.
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = system::real_path(scratch.path());
        let [home, cache, project, remotes] =
            ["home", "cache", "project", "remotes"].map(|name| top.join(name));
        for dir in [&home, &project, &remotes] {
            fs::create_dir(dir).unwrap();
        }
        let mut env = system::environment(&home);
        let settings = [
            ("PROSEDEPS_CACHE_DIR", cache.to_str().unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
        ];
        env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let day_zero = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs()
            - 400 * DAY
            - DAY / 2;
        let world = Self {
            _scratch: scratch,
            top,
            home,
            cache,
            project,
            remotes,
            env,
            launcher: vec![env!("CARGO_BIN_EXE_prosedeps").to_owned()],
            day: Cell::new(0),
            day_zero,
        };
        world.route(&format!("file://{}/", system::for_git(&world.remotes)));
        world.git(&world.project, &["init", "-q", "-b", "main", "--template="]);
        world
    }

    /// Replaces the user's git configuration with one that has every `https://` URL rewritten to
    /// `base`.
    pub fn route(&self, base: &str) {
        let config = format!(
            "[user]\nname = Test\nemail = test@example.test\n[url \"{base}\"]\ninsteadOf = https://\ninsteadOf = {base}\n"
        );
        fs::write(self.home.join(".gitconfig"), config).unwrap();
    }

    /// Appends to the user's git configuration.
    pub fn configure(&self, lines: &str) {
        let path = self.home.join(".gitconfig");
        let mut config = fs::File::options().append(true).open(path).unwrap();
        writeln!(config, "{lines}").unwrap();
    }

    /// Serves the remotes over HTTPS on loopback from now on, under a CA of its own.
    pub fn serve(&self) -> Host {
        let host = Host::start(&self.remotes);
        self.route(&format!("{}/", host.url));
        self.configure(&format!(
            "[http]\nsslCAInfo = {}",
            system::for_git(&host.ca_file)
        ));
        host
    }

    /// Any program, in the project and in the scratch environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.project)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.launcher[0]);
        command.args(&self.launcher[1..]).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Ran {
        self.run(args).exits(0)
    }

    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> Ran {
        self.run(args).exits(1)
    }

    /// Runs the binary in a terminal of 80×24.
    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(&self.command(args), 80, 24)
    }

    /// Runs git, which must succeed, and returns its output.
    #[track_caller]
    pub fn git(&self, dir: &Path, args: &[&str]) -> String {
        let output = self.program("git").current_dir(dir).args(args).output();
        let ran = Ran::from(output.unwrap()).exits(0);
        ran.stdout.trim_end().to_owned()
    }

    pub fn remote(&self, repo: &str) -> PathBuf {
        self.remotes
            .join(format!("{}.git", repo.trim_end_matches(".git")))
    }

    /// Commits to the repo's `main`, and returns the id.
    pub fn commit(&self, repo: &str, message: &str, files: &[(&str, File<'_>)]) -> String {
        let bare = self.remote(repo);
        if !bare.exists() {
            self.git(
                &self.top,
                &[
                    "init",
                    "-q",
                    "--bare",
                    "--template=",
                    "-b",
                    "main",
                    bare.to_str().unwrap(),
                ],
            );
        }
        let data =
            |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let time = self.day_zero + self.day.get() * DAY;
        self.day.set(self.day.get() + 1);
        let mut script = format!(
            "commit refs/heads/main\nmark :1\ncommitter Test <test@example.test> {time} +0000\n"
        )
        .into_bytes();
        script.extend(data(message.as_bytes()));
        if bare.join("refs/heads/main").exists() {
            script.extend(b"from refs/heads/main^0\n");
        }
        for (path, file) in files {
            let inline = |mode: u32, bytes| {
                [
                    format!("M {mode} inline {path}\n").into_bytes(),
                    data(bytes),
                ]
                .concat()
            };
            script.extend(match *file {
                File::Text(text) => inline(100644, text.as_bytes()),
                File::Bytes(bytes) => inline(100644, bytes),
                File::Executable(text) => inline(100755, text.as_bytes()),
                File::Symlink(target) => inline(120000, target.as_bytes()),
                File::Submodule => format!("M 160000 {} {path}\n", "1".repeat(40)).into_bytes(),
                File::Deleted => format!("D {path}\n").into_bytes(),
            });
        }
        script.extend(b"\nget-mark :1\n");
        let mut import = self.program("git");
        import
            .current_dir(&bare)
            // On macOS and Windows it would merge names that differ only in case.
            .args(["-c", "core.ignoreCase=false", "fast-import", "--quiet"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = import.spawn().unwrap();
        child.stdin.take().unwrap().write_all(&script).unwrap();
        Ran::from(child.wait_with_output().unwrap())
            .exits(0)
            .stdout
            .trim()
            .to_owned()
    }

    /// Commits text files.
    pub fn publish(&self, repo: &str, files: &[(&str, &str)]) -> String {
        let files: Vec<_> = files
            .iter()
            .map(|(path, text)| (*path, File::Text(text)))
            .collect();
        self.commit(repo, "change", &files)
    }

    /// A new version of a package whose `main` uses `main` of each repo in `uses`.
    pub fn package(&self, repo: &str, uses: &[&str]) -> String {
        self.pinning(repo, uses, &[])
    }

    /// The same, with a lock of its own.
    pub fn pinning(&self, repo: &str, uses: &[&str], pins: &[(&str, &str)]) -> String {
        let main = format!("Version {}.\n\n{}", self.day.get(), mains(uses));
        let lock = lock_text(pins);
        let lock = if pins.is_empty() {
            File::Deleted
        } else {
            File::Text(&lock)
        };
        self.commit(
            repo,
            &format!("write version {}", self.day.get()),
            &[("main.prose.md", File::Text(&main)), ("prose.lock", lock)],
        )
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    /// Makes the project's one source use `main` of each repo; `repo@version` asks for that
    /// version.
    pub fn needs(&self, repos: &[&str]) {
        self.write("src/main.prose.md", mains(repos));
    }

    pub fn clone_of(&self, repo: &str) -> PathBuf {
        self.project.join("deps").join(repo)
    }

    pub fn pins(&self) -> BTreeMap<String, String> {
        let lock = fs::read_to_string(self.project.join("prose.lock")).unwrap_or_default();
        let entries = lock
            .lines()
            .filter_map(|line| line.split('#').next()?.trim().split_once(' '));
        entries
            .map(|(repo, commit)| (repo.to_owned(), commit.to_owned()))
            .collect()
    }

    /// Asserts that the lock holds exactly `pins`, and that stock git finds each clone clean at its
    /// pin.
    #[track_caller]
    pub fn assert_installed(&self, pins: &[(&str, &str)]) {
        assert_eq!(
            self.pins(),
            pins.iter()
                .map(|(repo, commit)| (repo.to_string(), commit.to_string()))
                .collect()
        );
        for (repo, commit) in pins {
            assert_eq!(
                self.git(
                    &self.clone_of(repo),
                    &["--git-dir=.git", "rev-parse", "HEAD"]
                ),
                *commit
            );
            assert_eq!(
                self.git(&self.clone_of(repo), &["status", "--porcelain"]),
                ""
            );
        }
    }

    /// Every file of the project outside git's folders, to show that a command changed nothing.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let walk = walkdir::WalkDir::new(&self.project)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git");
        walk.flatten()
            .map(|entry| {
                (
                    entry.path().to_owned(),
                    fs::read(entry.path()).unwrap_or_default(),
                )
            })
            .collect()
    }

    /// Installs `repos`, none of which needs another, and returns their commits.
    pub fn installed<const N: usize>(&self, repos: [&str; N]) -> [String; N] {
        let pins = repos.map(|repo| self.package(repo, &[]));
        self.needs(&repos);
        self.ok(&["install"]);
        pins
    }

    /// Commits all of the project.
    pub fn save(&self, message: &str) {
        self.git(&self.project, &["add", "--all"]);
        self.git(
            &self.project,
            &["commit", "--quiet", "--allow-empty", "--message", message],
        );
    }

    /// Puts the project back to its last commit.
    pub fn discard_changes(&self) {
        self.git(&self.project, &["reset", "--quiet", "--hard"]);
        self.git(&self.project, &["clean", "--quiet", "-fd"]);
    }

    /// A new version of a package that needs nothing, under a tag.
    pub fn tagged(&self, repo: &str, tag: &str) -> String {
        let commit = self.package(repo, &[]);
        self.git(&self.remote(repo), &["tag", tag, &commit]);
        commit
    }

    /// Runs a shell script in the project, with the binary as `$0`.
    pub fn shell(&self, script: &str) -> Ran {
        self.program("sh")
            .args(["-c", script, env!("CARGO_BIN_EXE_prosedeps")])
            .output()
            .unwrap()
            .into()
    }

    /// Writes a script outside the project, and returns its path.
    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.top.join(name);
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        system::make_executable(&path);
        path.to_str().unwrap().to_owned()
    }

    /// OpenProse's own example: `utils` is pinned, then a toolkit is added that pins a newer one.
    /// Returns the old and the new commit of `utils`, and the toolkit's.
    pub fn conflict(&self) -> [String; 3] {
        use super::{KIT, UTILS};
        let old = self.package(UTILS, &[]);
        self.needs(&[UTILS]);
        self.ok(&["install"]);
        let new = self.package(UTILS, &[]);
        self.package(UTILS, &[]);
        let kit = self.pinning(KIT, &[UTILS], &[(UTILS, &new)]);
        self.needs(&[UTILS, KIT]);
        [old, new, kit]
    }
}

/// A contract that uses `main` of each `repo` or `repo@version`.
fn mains(repos: &[&str]) -> String {
    let mut references = Vec::new();
    for repo in repos {
        references.push(match repo.split_once('@') {
            Some((repo, version)) => format!("{repo}/main@{version}"),
            None => format!("{repo}/main"),
        });
    }
    contract(&as_strs(&references))
}
