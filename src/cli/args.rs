//! The commands and options, with their help texts.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum};
use globset::Glob;

use crate::formats;
use crate::model::FormatId;

const EXAMPLES: &str = "\
Examples:
  prosedeps demo                     Try it on a sample project, with no network
  prosedeps                          Browse this project's dependencies
  prosedeps add mattpocock/skills    Choose skills, and review them before they are added
  prosedeps install --locked         Install exactly what the lockfile says, as in CI
  prosedeps update                   Review updates before the lockfile is written
  prosedeps review --base main       Review a branch's changes to the lockfiles
  prosedeps why acme/utils           Show why a package is installed
  prosedeps audit --ci               Check every manifest in the repository";

const ADD_EXAMPLES: &str = "\
Examples:
  prosedeps add mattpocock/skills                    Choose among the skills of a GitHub repository
  prosedeps add mattpocock/skills --skill tdd        Review and add one of them
  prosedeps add git@example.com:acme/skills.git#v2   Add from any git URL, at a tag
  prosedeps add --global obra/superpowers            Add skills for all of your projects
  prosedeps add github.com/openprose/prose@v0.14.0   Add an OpenProse repository";

const UPDATE_EXAMPLES: &str = "\
Examples:
  prosedeps update                          Review all available updates
  prosedeps update acme/utils               Review the update of one package
  prosedeps update acme/utils@v1.2          Move one package to a tag, a branch or a commit
  prosedeps update --yes --summary pr.md    Update everything, and write a pull request description
  prosedeps update --dry-run --min-age 7d   List the updates, and flag those less than a week old
  prosedeps update -y --cooldown 7d --skip-flagged --keep-going
                                            In a scheduled job: apply only unflagged updates";

const REVIEW_EXAMPLES: &str = "\
Examples:
  prosedeps review                                  Review uncommitted changes
  prosedeps review --base main --head their-branch  Review a branch without checking it out
  prosedeps review --base origin/main --exit-code   Fail in CI if a change is flagged";

const ACCEPT_EXAMPLES: &str = "\
`review --exit-code` then passes them, if the base has the file .prosedeps-accepted too. Any further change
to what a package delivers voids its line.

Examples:
  prosedeps accept                                 With nothing flagged, only create the file
  prosedeps accept acme/utils --base origin/main   Accept this branch's change to one package";

const INSPECT_EXAMPLES: &str = "\
Examples:
  prosedeps inspect std/patterns/worker-critic
  prosedeps inspect obra/superpowers@v5.0.7
  prosedeps inspect https://github.com/anthropics/skills/tree/main/skills/pdf";

const AUDIT_EXAMPLES: &str = "\
Examples:
  prosedeps audit --ci                          Run the checks in CI or a git hook
  prosedeps audit --online                      Also check that every ref and pinned commit exists
  prosedeps audit --exclude tests/fixtures      Skip the manifests in a directory
  prosedeps audit --format sarif > audit.sarif  Write a report for code scanning";

const COMPLETIONS_EXAMPLE: &str = "\
Example:
  prosedeps completions bash > ~/.local/share/bash-completion/completions/prosedeps";

/// Installs git-pinned agent instructions, and lets you review every change before the lockfile is
/// written.
///
/// With no command, opens the dependency tree. Without a terminal, prints it.
#[derive(Debug, Parser)]
#[command(name = "prosedeps", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    /// Rejects conflicts between a global option and a command's own. clap misses them when the
    /// global option comes before the command.
    pub fn validated(mut self) -> Result<Self, clap::Error> {
        let conflict = |message| Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        if self.global.all {
            if self.global.root.is_some() || self.global.global {
                return conflict("--all cannot be used with --root or --global");
            }
            if let Some(Command::Add { .. } | Command::Resolve { .. }) = self.command {
                return conflict("--all cannot be used with a command that works in one root");
            }
        }
        if let Some(Command::Audit(audit)) = &self.command {
            if audit.online && self.global.offline {
                return conflict("--online cannot be used with --offline");
            }
            if self.global.json
                && audit
                    .format
                    .is_some_and(|format| format != ReportFormat::Json)
            {
                return conflict("--json cannot be used with another --format");
            }
            self.global.json |= audit.format == Some(ReportFormat::Json);
        }
        Ok(self)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Use DIR as the project root instead of searching for one
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Use your own skills, or OpenProse's ~/.agents/prose, instead of the project's
    #[arg(short, long, global = true, conflicts_with = "root")]
    pub global: bool,
    /// Cover every install root of the repository, in every format
    #[arg(long, global = true, conflicts_with_all = ["root", "global"])]
    pub all: bool,
    /// Also manage FORMAT, which is skipped by default in a project that has another format
    #[arg(long, global = true, value_name = "FORMAT", value_parser = optional_format())]
    pub include: Vec<FormatId>,
    /// Run without accessing the network
    #[arg(long, global = true)]
    pub offline: bool,
    /// Number of repositories to fetch in parallel
    #[arg(short, long, global = true, value_name = "N", default_value = "64")]
    pub jobs: NonZeroUsize,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Do not print progress or summaries
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    pub color: ColorChoice,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Install the commits in the lockfile, and add new dependencies to it
    Install {
        /// Same as `prosedeps update [REPO]...`
        #[arg(long, num_args = 0.., value_name = "REPO")]
        update: Option<Vec<String>>,
        #[command(flatten)]
        write: WriteArgs,
        #[command(flatten)]
        review: ReviewArgs,
    },
    /// Update dependencies to their latest versions, after a review
    #[command(after_help = UPDATE_EXAMPLES)]
    Update {
        /// Packages to update, each optionally to a tag, branch or commit [default: all]
        #[arg(value_name = "REPO[@REV]")]
        repos: Vec<String>,
        #[command(flatten)]
        write: WriteArgs,
        #[command(flatten)]
        review: ReviewArgs,
    },
    /// Print the path of the installed file for an OpenProse reference
    #[command(after_help = "Example:\n  prosedeps resolve std/patterns/worker-critic")]
    Resolve {
        /// A reference, as written in a source file
        #[arg(value_name = "REF")]
        reference: String,
        /// Look in the directory of FILE first
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Print the dependency tree
    Tree {
        /// Invert the tree, to show what depends on each package
        #[arg(long)]
        invert: bool,
        /// Show at most N levels
        #[arg(long, value_name = "N")]
        depth: Option<usize>,
    },
    /// Show why a package is installed, with the files and lines that require it
    Why {
        /// The package's name, or the end of it, such as acme/utils
        repo: String,
    },
    /// Show which dependencies have updates
    Outdated {
        /// Exit with 1 if an update is available
        #[arg(long)]
        exit_code: bool,
    },
    /// Show the commits and the diff of each available update
    Diff {
        /// Packages to show [default: all]
        #[arg(value_name = "REPO")]
        repos: Vec<String>,
        /// Show only the files that the agent gets, and the commits that change them
        #[arg(long)]
        used: bool,
    },
    /// Review what a branch or the working tree changes for the agent
    #[command(after_help = REVIEW_EXAMPLES)]
    Review(ChangesArgs),
    /// Record flagged changes of `review` as accepted
    #[command(after_help = ACCEPT_EXAMPLES)]
    Accept {
        /// Packages whose changes to accept [default: all]
        #[arg(value_name = "PACKAGE")]
        packages: Vec<String>,
        /// Compare from the merge base of REV and HEAD [default: HEAD]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
    },
    /// Review a package and its dependencies without installing them
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(InspectArgs),
    /// Add skills after a review, or an OpenProse repository
    #[command(after_help = ADD_EXAMPLES)]
    Add(AddArgs),
    /// Give a lockfile entry to skills that were copied into the project
    #[command(after_help = "Example:\n  prosedeps adopt tdd --from mattpocock/skills")]
    Adopt(AdoptArgs),
    /// Remove skills from skills-lock.json and from the agents' directories
    Remove {
        /// Skills to remove, or a repository for all of its skills
        #[arg(value_name = "SKILL", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Remove unreferenced OpenProse repositories from the lockfile and from deps/
    Prune(WriteArgs),
    /// Record each skill's current commit in skills-lock.json, without updating it
    Pin {
        /// Show what would change, without changing the project
        #[arg(long)]
        dry_run: bool,
    },
    /// Take the commits out of skills-lock.json, so that `npx skills update` works again
    Unpin {
        /// Skills to unpin [default: all]
        #[arg(value_name = "SKILL")]
        names: Vec<String>,
        /// Show what would change, without changing the project
        #[arg(long)]
        dry_run: bool,
    },
    /// Keep packages at their pinned commits when updating
    Hold {
        /// Packages to hold
        #[arg(value_name = "REPO", required = true)]
        repos: Vec<String>,
    },
    /// Allow held packages to be updated again
    Unhold {
        /// Packages to release
        #[arg(value_name = "REPO", required = true)]
        repos: Vec<String>,
    },
    /// Undo the last change to the lockfile and the installed files
    Undo {
        /// Undo the last N changes (up to 10 are kept)
        #[arg(long, value_name = "N", default_value = "1")]
        steps: NonZeroUsize,
        /// List the changes that can be undone
        #[arg(long, conflicts_with = "steps")]
        list: bool,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Check the repository's manifests, lockfiles and installed files
    #[command(after_help = AUDIT_EXAMPLES)]
    Audit(AuditArgs),
    /// Open a sample project that has skills, updates and a version conflict
    Demo {
        /// Create the project in DIR and keep it
        #[arg(long = "dir", id = "demo_dir", value_name = "DIR")]
        dir: Option<PathBuf>,
    },
    /// Manage the shared cache of git repositories
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print a shell completion script
    #[command(after_help = COMPLETIONS_EXAMPLE)]
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Clone, Copy, Default, Args)]
pub struct WriteArgs {
    /// Fail if the lockfile needs to change
    #[arg(long)]
    pub locked: bool,
    /// Show what would change, without changing the project
    #[arg(long)]
    pub dry_run: bool,
    /// Apply the changes without opening the review
    #[arg(short, long)]
    pub yes: bool,
    /// Overwrite conflicting local changes, and keep a backup
    #[arg(long)]
    pub replace_edits: bool,
    /// Like --replace-edits, and also accept blocking flags, such as hidden characters
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Clone, Args)]
pub struct AddArgs {
    /// owner/repo on GitHub, a git URL or an OpenProse reference; optionally with #REV or @SKILL
    pub source: String,
    /// Add the skills with these names, or '*' for all [default: choose in the review]
    #[arg(short, long = "skill", value_name = "NAME", num_args = 1..)]
    pub skills: Vec<String>,
    /// Write only a skill's hash into the lockfile, and no commit
    #[arg(long)]
    pub no_pin: bool,
    #[command(flatten)]
    pub write: WriteArgs,
}

#[derive(Debug, Clone, Args)]
pub struct AdoptArgs {
    /// The skills' directories in .agents/skills, .claude/skills and so on
    #[arg(value_name = "NAME", required = true)]
    pub names: Vec<String>,
    /// Where they were copied from: owner/repo on GitHub, or a git URL
    #[arg(long, value_name = "SOURCE")]
    pub from: String,
    /// Write only a skill's hash into the lockfile, and no commit
    #[arg(long)]
    pub no_pin: bool,
    #[command(flatten)]
    pub write: WriteArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct ReviewArgs {
    /// Flag commits that are younger than DURATION, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub min_age: Option<Duration>,
    /// Write a Markdown summary of the changes to FILE, for a pull request
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Update to the newest commit or tag that is at least DURATION old, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub cooldown: Option<Duration>,
    /// Skip updates that are flagged, conflicting, breaking or a new major version
    #[arg(long)]
    pub skip_flagged: bool,
    /// Skip packages that cannot be fetched or restored, or that conflict with local changes
    #[arg(long)]
    pub keep_going: bool,
    /// Write only a skill's new hash into skills-lock.json, and no commit
    #[arg(long)]
    pub no_pin: bool,
}

#[derive(Debug, Clone, Args)]
pub struct ChangesArgs {
    /// Compare from the merge base of REV and --head [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Compare up to REV [default: the working tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Also write a Markdown summary to FILE
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Exit with 1 if a change is flagged and not accepted
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Debug, Clone, Args)]
pub struct InspectArgs {
    /// A reference, owner/repo/directory on GitHub, or a URL
    #[arg(value_name = "REF[@REV]")]
    pub reference: String,
    /// Also write a Markdown summary to FILE
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Exit with 1 if a package is flagged
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Debug, Clone, Args)]
pub struct AuditArgs {
    /// Also fail if a check was skipped, unless --offline caused that
    #[arg(long)]
    pub ci: bool,
    /// Also check that every ref and pinned commit exists on its remote, in packages too
    #[arg(long)]
    pub online: bool,
    /// Skip nested manifests and directories that match GLOB, relative to the repository root
    #[arg(long, value_name = "GLOB", value_parser = path_glob)]
    pub exclude: Vec<Glob>,
    /// The format of the report [default: text]
    #[arg(long)]
    pub format: Option<ReportFormat>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Sarif,
}

fn optional_format() -> impl TypedValueParser<Value = FormatId> {
    let keys = PossibleValuesParser::new(formats::optional().map(FormatId::key));
    keys.try_map(|key| {
        formats::by_key(&key)
            .map(|format| format.id())
            .ok_or("no such format")
    })
}

fn path_glob(written: &str) -> Result<Glob, globset::Error> {
    let written = written.replace(std::path::MAIN_SEPARATOR, "/");
    Glob::new(written.trim().trim_start_matches("./").trim_matches('/'))
}

#[derive(Debug, Subcommand)]
pub enum CacheCommand {
    /// Print the cache directory
    Dir,
    /// Print the size of the cache
    Size,
    /// Remove cached repositories. Installed packages are not affected
    Prune {
        /// Remove only those last fetched more than DURATION ago, such as 30d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "0s")]
        older_than: Duration,
    },
}
