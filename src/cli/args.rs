//! The command line's grammar.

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
  prosedeps install --locked         Install exactly what the lock says, as in CI
  prosedeps update                   Review every bump before the lock is written
  prosedeps review --base main       Review what a branch does to the locks
  prosedeps why acme/utils           Show every chain that leads to a repo
  prosedeps audit --ci               Check every manifest in the repository";

const UPDATE_EXAMPLES: &str = "\
Examples:
  prosedeps update                              Review all bumps
  prosedeps update acme/utils                   Review one
  prosedeps update acme/utils@v1.2              Move one to a tag, a branch or a commit
  prosedeps update --yes --summary pr.md        Take them all, and describe them for a pull request
  prosedeps update --dry-run --min-age 7d       See what is on offer, and what is less than a week old
  prosedeps update -y --cooldown 7d --skip-flagged --keep-going    Unattended: take only what needs nobody";

const REVIEW_EXAMPLES: &str = "\
Examples:
  prosedeps review                                  What is not yet committed
  prosedeps review --base main --head their-branch  A branch, without checking it out
  prosedeps review --base origin/main --exit-code   As a check in CI";

const INSPECT_EXAMPLES: &str = "\
Examples:
  prosedeps inspect std/patterns/worker-critic
  prosedeps inspect obra/superpowers@v5.0.7
  prosedeps inspect https://github.com/anthropics/skills/tree/main/skills/pdf";

const AUDIT_EXAMPLES: &str = "\
Examples:
  prosedeps audit --ci                          The gate, for CI or a hook
  prosedeps audit --online                      Also prove that every ref and pin exists
  prosedeps audit --exclude tests/fixtures      Leave out the manifests in a folder
  prosedeps audit --format sarif > audit.sarif  For code scanning";

/// Installs git-pinned agent instructions, and lets you review every change before the lockfile is written.
///
/// With no command, opens the dependency tree; without a terminal, prints it.
#[derive(Debug, Parser)]
#[command(name = "prosedeps", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    /// Settles what clap cannot: a global option may stand before the command whose own option it meets.
    pub fn reconciled(mut self) -> Result<Self, clap::Error> {
        if let Some(Command::Audit(audit)) = &self.command {
            let conflict =
                |message| Err(Self::command().error(ErrorKind::ArgumentConflict, message));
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
    /// Take DIR as the project's root, and do not search for one
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Take OpenProse's ~/.agents/prose as the root
    #[arg(long, global = true, conflicts_with = "root")]
    pub global: bool,
    /// Take in a format that is left out where it stands beside another
    #[arg(long, global = true, value_name = "FORMAT", value_parser = optional_format())]
    pub include: Vec<FormatId>,
    /// Use only what is on this machine
    #[arg(long, global = true)]
    pub offline: bool,
    /// How many repos to fetch at a time
    #[arg(short, long, global = true, value_name = "N", default_value = "64")]
    pub jobs: NonZeroUsize,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Leave out progress and summaries
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    pub color: ColorChoice,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Install what the lock says, and pin what it lacks
    Install {
        /// Do what `update` does, for all pins or those named
        #[arg(long, num_args = 0.., value_name = "REPO")]
        update: Option<Vec<String>>,
        #[command(flatten)]
        write: WriteArgs,
        #[command(flatten)]
        review: ReviewArgs,
    },
    /// Move all pins, or those named, to what their remotes have now
    #[command(after_help = UPDATE_EXAMPLES)]
    Update {
        #[arg(value_name = "REPO[@REV]")]
        repos: Vec<String>,
        #[command(flatten)]
        write: WriteArgs,
        #[command(flatten)]
        review: ReviewArgs,
    },
    /// Print the absolute path of the file that an OpenProse reference names
    #[command(after_help = "Example:\n  prosedeps resolve std/patterns/worker-critic")]
    Resolve {
        #[arg(value_name = "REF")]
        reference: String,
        /// Look for a contract beside FILE first
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Print the dependency tree
    Tree {
        /// Show who requires each package
        #[arg(long)]
        invert: bool,
        /// Show N levels
        #[arg(long, value_name = "N")]
        depth: Option<usize>,
    },
    /// Show every chain that leads to a repo, down to file and line
    Why { repo: String },
    /// Compare each pin with its remote
    Outdated {
        /// Exit 1 if an update is waiting
        #[arg(long)]
        exit_code: bool,
    },
    /// Print the commits and the patch between each pin and its remote
    Diff {
        #[arg(value_name = "REPO")]
        repos: Vec<String>,
        /// Only the files that the agent gets, and the commits that touch them
        #[arg(long)]
        used: bool,
    },
    /// Review how the locks differ between two points of this repository's history
    #[command(after_help = REVIEW_EXAMPLES)]
    Review(ChangesArgs),
    /// Read a package that is not a dependency, with all that it would bring
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(InspectArgs),
    /// Pin and install an OpenProse repo that no source names
    #[command(after_help = "Example:\n  prosedeps add github.com/openprose/prose@v0.14.0")]
    Add {
        #[arg(value_name = "REF")]
        reference: String,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Drop the OpenProse pins that no source names, with their clones
    Prune(WriteArgs),
    /// Write each skill's commit into skills-lock.json, and move nothing
    Pin {
        /// Say what would change, and change nothing in the project
        #[arg(long)]
        dry_run: bool,
    },
    /// Keep a pin out of updates
    Hold {
        #[arg(value_name = "REPO", required = true)]
        repos: Vec<String>,
    },
    /// Let a held pin be updated again
    Unhold {
        #[arg(value_name = "REPO", required = true)]
        repos: Vec<String>,
    },
    /// Take back the last write: the lock and the installed files
    Undo {
        /// Take back the last N writes, of the last ten
        #[arg(long, value_name = "N", default_value = "1")]
        steps: NonZeroUsize,
        /// List the writes that can be taken back, and change nothing
        #[arg(long, conflicts_with = "steps")]
        list: bool,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Check every manifest and lock in the repository, and what is installed from them
    #[command(after_help = AUDIT_EXAMPLES)]
    Audit(AuditArgs),
    /// Open a sample project, with a conflict and updates waiting
    Demo {
        /// Make it in DIR and keep it
        #[arg(long = "dir", id = "demo_dir", value_name = "DIR")]
        dir: Option<PathBuf>,
    },
    /// Look after the shared cache of git repos
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print a completion script
    #[command(
        after_help = "Example:\n  prosedeps completions bash > ~/.local/share/bash-completion/completions/prosedeps"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Clone, Copy, Default, Args)]
pub struct WriteArgs {
    /// Fail rather than change the lock
    #[arg(long)]
    pub locked: bool,
    /// Say what would change, and change nothing in the project
    #[arg(long)]
    pub dry_run: bool,
    /// Do not open the review
    #[arg(short, long)]
    pub yes: bool,
    /// Replace local changes that are in the way, and keep a copy
    #[arg(long)]
    pub replace_edits: bool,
    /// Like --replace-edits, and also write despite flags that would stop it
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Clone, Default, Args)]
pub struct ReviewArgs {
    /// Flag commits younger than this, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub min_age: Option<Duration>,
    /// Describe the changes in Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Take the newest commit or tag that is at least this old, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub cooldown: Option<Duration>,
    /// Leave bumps that are flagged, breaking or of a major version on their pins
    #[arg(long)]
    pub skip_flagged: bool,
    /// Leave a repo that cannot be fetched on its pin, with a warning
    #[arg(long)]
    pub keep_going: bool,
}

#[derive(Debug, Clone, Args)]
pub struct ChangesArgs {
    /// Start where this and the head parted [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// End at this commit [default: the work tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Also write the Markdown to FILE
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Exit 1 if a change is flagged
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Debug, Clone, Args)]
pub struct InspectArgs {
    /// A reference, owner/repo/folder on GitHub, or a URL
    #[arg(value_name = "REF[@REV]")]
    pub reference: String,
    /// Also write the Markdown to FILE
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Exit 1 if a package is flagged
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Debug, Clone, Args)]
pub struct AuditArgs {
    /// Fail on a skipped check too, unless --offline is why it was skipped
    #[arg(long)]
    pub ci: bool,
    /// Ask the remotes whether every ref and pin exists, in packages too
    #[arg(long)]
    pub online: bool,
    /// Leave out the nested manifests and folders that match, named from the repository's top
    #[arg(long, value_name = "GLOB", value_parser = path_glob)]
    pub exclude: Vec<Glob>,
    /// How to print the report [default: text]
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
    Glob::new(written.trim().trim_start_matches("./").trim_matches('/'))
}

#[derive(Debug, Subcommand)]
pub enum CacheCommand {
    /// Print its folder
    Dir,
    /// Print its size
    Size,
    /// Remove cached repos; no project depends on them
    Prune {
        /// Keep those fetched into within this time, such as 30d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "0s")]
        older_than: Duration,
    },
}
