//! `prose.lock`: pins, what prosedeps remembers on comment lines, and the user's own comments.

use std::collections::{BTreeMap, BTreeSet};

use super::entries::{Entries, Settlement};
use crate::formats::openprose::source::reference::{is_version, repo_id};
use crate::model::{CommitId, MAX_PACKAGES, RepoId};
use crate::text;
use crate::util::error::{Error, ErrorKind, Result};

const HEADER: &str = "# prose.lock: the commit of every dependency. Keep it in git.";
const DIRECTIVE: &str = "prosedeps:";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    /// While the file holds the markers of a git merge, the two sides merged. A pin that both moved is ours here.
    entries: Entries,
    pub merge: Option<Merge>,
    layout: Layout,
}

impl std::ops::Deref for Lock {
    type Target = Entries;

    fn deref(&self) -> &Entries {
        &self.entries
    }
}

impl std::ops::DerefMut for Lock {
    fn deref_mut(&mut self) -> &mut Entries {
        &mut self.entries
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Merge {
    /// Of the first marker.
    pub line: usize,
    pub ours: Entries,
    pub theirs: Entries,
    /// Their pin, where both sides moved it.
    pub conflicts: BTreeMap<RepoId, CommitId>,
    /// What both sides started from is known, so a side that alone changed a pin has won.
    pub has_base: bool,
}

/// Which side of a merge a line belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Both,
    Ours,
    Base,
    Theirs,
}

/// What one line says.
enum Statement {
    Pin(RepoId, CommitId),
    Version(RepoId, String, CommitId),
    Hold(RepoId),
    Settled(RepoId, Settlement),
}

/// Everything that is the user's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Layout {
    bom: bool,
    crlf: bool,
    /// Bytes that are not UTF-8 would not survive a rewrite.
    lossy_line: Option<usize>,
    header: Vec<String>,
    notes: BTreeMap<RepoId, Notes>,
    footer: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Notes {
    line: usize,
    above: Vec<String>,
    /// With the space before its `#`.
    beside: String,
}

impl Lock {
    pub fn new_file() -> Self {
        Self {
            layout: Layout {
                header: vec![HEADER.into()],
                ..Layout::default()
            },
            ..Self::default()
        }
    }

    /// `file` is the name to give in errors.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        let mut lock = Self::default();
        lock.layout.bom = bytes.starts_with("\u{FEFF}".as_bytes());
        lock.layout.crlf = text
            .split_once('\n')
            .is_some_and(|(first, _)| first.ends_with('\r'));
        let mut comments = Vec::new();
        let mut side = Side::Both;
        let mut first_marker = None;
        let mut theirs = Entries::default();
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split_terminator(['\n', '\r'])) {
            if line.contains('\u{FFFD}') {
                lock.layout.lossy_line.get_or_insert(number);
            }
            if let Some(next) = side_after(line) {
                first_marker.get_or_insert(number);
                side = next;
                continue;
            }
            if side == Side::Base {
                continue;
            }
            let at_line = |error: Error| error.at(file, number);
            let Some(statement) = lock
                .layout
                .read_line(number, line, &mut comments)
                .map_err(at_line)?
            else {
                continue;
            };
            if side != Side::Theirs {
                record(&mut lock.entries, &statement, &lock.layout).map_err(at_line)?;
            }
            if side != Side::Ours {
                record(&mut theirs, &statement, &lock.layout).map_err(at_line)?;
            }
        }
        match lock.layout.notes.is_empty() {
            true => lock.layout.header.append(&mut comments),
            false => lock.layout.footer.append(&mut comments),
        }
        if let Some(line) = first_marker {
            lock.merge = Some(Merge {
                line,
                ours: lock.entries.clone(),
                theirs,
                ..Merge::default()
            });
            lock.merge_sides(None);
        }
        Ok(lock)
    }

    /// Merges the two sides, entry by entry. With no `base`, whatever they differ in is a conflict.
    pub fn merge_sides(&mut self, base: Option<&Entries>) {
        let Some(merge) = &mut self.merge else { return };
        (self.entries, merge.conflicts) = Entries::merge(
            base.unwrap_or(&Entries::default()),
            &merge.ours,
            &merge.theirs,
        );
        merge.has_base = base.is_some();
    }

    /// Whether the repo is pinned at `commit`, or was on either side of a merge.
    pub fn has_pinned(&self, repo: &RepoId, commit: &CommitId) -> bool {
        let sides = self
            .merge
            .iter()
            .flat_map(|merge| [&merge.ours, &merge.theirs]);
        sides
            .chain([&self.entries])
            .any(|entries| entries.pins.get(repo).is_some_and(|pin| pin.same(commit)))
    }

    /// The line of a repo's pin; 1 where it has none.
    pub fn line_of(&self, repo: &RepoId) -> usize {
        self.layout.notes.get(repo).map_or(1, |notes| notes.line)
    }

    /// The error for a run that cannot end a merge.
    pub fn merge_error(&self, file: &str) -> Option<Error> {
        let merge = self.merge.as_ref()?;
        let conflict = |(repo, theirs): (&RepoId, &CommitId)| {
            let ours = self.pins.get(repo).map_or("nothing", CommitId::short);
            format!(
                "{repo} is {ours} on our side and {} on theirs",
                theirs.short()
            )
        };
        let hint = match merge.has_base && merge.conflicts.is_empty() {
            true => "Run `prosedeps install`, which merges the two sides.",
            false => {
                "Run `prosedeps install` in a terminal to choose between the sides, or edit the file."
            }
        };
        let error = Error::new("The lock holds the markers of an unfinished git merge")
            .kind(ErrorKind::Merged);
        Some(
            error
                .details(merge.conflicts.iter().map(conflict))
                .hint(hint)
                .at(file, merge.line),
        )
    }

    /// Whether writing `other` would record nothing new.
    pub fn says_the_same(&self, other: &Self) -> bool {
        self.entries.say_the_same(&other.entries) && self.merge == other.merge
    }

    pub fn render(&self, file: &str) -> Result<Vec<u8>> {
        if let Some(line) = self.layout.lossy_line {
            return Err(Error::new(
                "This line is not UTF-8, and rewriting the lock would garble it",
            )
            .hint("Save the file as UTF-8.")
            .at(file, line));
        }
        let mut lines = self.layout.header.clone();
        for repo in self
            .pins
            .keys()
            .chain(self.layout.notes.keys())
            .collect::<BTreeSet<_>>()
        {
            let notes = self.layout.notes.get(repo).cloned().unwrap_or_default();
            lines.extend(notes.above);
            match self.pins.get(repo) {
                Some(commit) => lines.push(format!("{repo} {commit}{}", notes.beside)),
                None if notes.beside.is_empty() => {}
                None => lines.push(notes.beside.trim_start().to_owned()),
            }
        }
        lines.extend(self.layout.footer.iter().cloned());
        lines.extend(
            self.versions.iter().map(|((repo, version), commit)| {
                format!("# {DIRECTIVE} {repo}@{version} = {commit}")
            }),
        );
        lines.extend(
            self.holds
                .iter()
                .map(|repo| format!("# {DIRECTIVE} hold {repo}")),
        );
        for (repo, Settlement { commit, against }) in &self.settled {
            let against: Vec<_> = against.iter().map(CommitId::as_str).collect();
            lines.push(format!(
                "# {DIRECTIVE} settled {repo} at {commit} against {}",
                against.join(" ")
            ));
        }
        let (bom, end) = (
            if self.layout.bom { "\u{FEFF}" } else { "" },
            if self.layout.crlf { "\r\n" } else { "\n" },
        );
        Ok(lines
            .iter()
            .fold(bom.to_owned(), |text, line| text + line + end)
            .into_bytes())
    }
}

fn side_after(marker: &str) -> Option<Side> {
    match marker.get(..7)? {
        "<<<<<<<" => Some(Side::Ours),
        "|||||||" => Some(Side::Base),
        "=======" => Some(Side::Theirs),
        ">>>>>>>" => Some(Side::Both),
        _ => None,
    }
}

impl Layout {
    /// Keeps the user's comments. `comments` holds those that wait for the pin below them.
    fn read_line(
        &mut self,
        number: usize,
        line: &str,
        comments: &mut Vec<String>,
    ) -> Result<Option<Statement>> {
        let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
        let hint = "Each line is `host/owner/repo <commit>` or a `#` comment. Correct it, or delete the file and install.";
        let (repo, commit) = match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {
                let directive = read_directive(comment)?;
                if directive.is_none() {
                    comments.push(line.to_owned());
                }
                return Ok(directive);
            }
            [repo, commit] if repo.contains('/') => {
                (repo_id(repo).map_err(|error| error.hint(hint))?, commit)
            }
            _ => return Err(Error::new("This is not a line of an OpenProse lock").hint(hint)),
        };
        let commit = CommitId::parse(commit).ok_or_else(|| {
            Error::new(format!("The pin of {repo} is not a commit id"))
                .hint("Write at least 7 hex digits of the id.")
        })?;
        if self.notes.is_empty() {
            self.header.append(comments);
        }
        let notes = self.notes.entry(repo.clone()).or_insert_with(|| Notes {
            line: number,
            ..Notes::default()
        });
        notes.above.append(comments);
        let beside = line[entry.trim_end().len()..].trim_end();
        if notes.beside != beside {
            notes.beside += beside;
        }
        Ok(Some(Statement::Pin(repo, commit)))
    }
}

/// `None` for any other comment, also for a directive of a later release, which is then kept as it is.
fn read_directive(comment: &str) -> Result<Option<Statement>> {
    let Some((label, directive)) = comment.trim_start().split_at_checked(DIRECTIVE.len()) else {
        return Ok(None);
    };
    if !label.eq_ignore_ascii_case(DIRECTIVE) {
        return Ok(None);
    }
    let malformed =
        |form: &str| Error::new(format!("This is not `{form}`")).hint("Delete the line.");
    match &directive.split_whitespace().collect::<Vec<_>>()[..] {
        [verb, repo] if verb.eq_ignore_ascii_case("hold") => {
            Ok(Some(Statement::Hold(repo_id(repo)?)))
        }
        [name, "=", commit] => {
            let parts = name
                .split_once('@')
                .filter(|(_, version)| is_version(version))
                .zip(CommitId::parse(commit));
            let ((repo, version), commit) =
                parts.ok_or_else(|| malformed("host/owner/repo@version = <commit>"))?;
            Ok(Some(Statement::Version(
                repo_id(repo)?,
                version.to_owned(),
                commit,
            )))
        }
        [verb, repo, _at, commit, _against, others @ ..]
            if verb.eq_ignore_ascii_case("settled") =>
        {
            let against: Option<_> = others.iter().map(|other| CommitId::parse(other)).collect();
            let (commit, against) = CommitId::parse(commit).zip(against).ok_or_else(|| {
                malformed("settled host/owner/repo at <commit> against <commit>…")
            })?;
            Ok(Some(Statement::Settled(
                repo_id(repo)?,
                Settlement { commit, against },
            )))
        }
        _ => Ok(None),
    }
}

/// Of two lines that remember the same thing, the first stands.
fn record(entries: &mut Entries, statement: &Statement, layout: &Layout) -> Result<()> {
    match statement {
        Statement::Hold(repo) => _ = entries.holds.insert(repo.clone()),
        Statement::Version(repo, version, commit) => {
            entries
                .versions
                .entry((repo.clone(), version.clone()))
                .or_insert_with(|| commit.clone());
        }
        Statement::Settled(repo, settlement) => {
            entries
                .settled
                .entry(repo.clone())
                .or_insert_with(|| settlement.clone());
        }
        Statement::Pin(repo, commit) => {
            if !entries
                .pins
                .entry(repo.clone())
                .or_insert_with(|| commit.clone())
                .same(commit)
            {
                let error = Error::new(format!("{repo} is pinned twice, at different commits"));
                let other = layout.notes.get(repo).map_or(1, |notes| notes.line);
                return Err(error
                    .detail(format!("The other pin is on line {other}"))
                    .hint("Delete one of the two lines."));
            }
            if entries.pins.len() > MAX_PACKAGES {
                return Err(Error::new(format!(
                    "The lock is past the limit of {MAX_PACKAGES} repos"
                )));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<Lock> {
        Lock::parse("prose.lock", text.as_bytes())
    }

    #[test]
    fn comments_follow_their_pins_and_outlive_them() {
        let mut lock =
            parse("\u{FEFF}# top\r\na.b/c/z\tABCDEF0  # last\r\n# about m\r\n a.b/c/m.git 1234567 # gone\r\n# end")
                .unwrap();
        lock.pins.remove(&repo_id("a.b/c/m").unwrap());
        lock.holds.insert(repo_id("a.b/c/z").unwrap());
        let expected = "\u{FEFF}# top\r\n# about m\r\n# gone\r\na.b/c/z abcdef0  # last\r\n# end\r\n# prosedeps: hold a.b/c/z\r\n";
        assert_eq!(
            String::from_utf8(lock.render("").unwrap()).unwrap(),
            expected
        );
    }

    #[test]
    fn faults_name_their_line() {
        for (text, start) in [
            (
                "a.b/c/d 1234567\n\na.b/c/d 7654321",
                "prose.lock:3: a.b/c/d is pinned twice",
            ),
            ("a.b/c/d 123456", "prose.lock:1: The pin of"),
            ("#\n{\n\"a\": 1}", "prose.lock:2: This is not a line"),
            ("../../x/y 1234567", "prose.lock:1: `../../x/y` is not"),
            ("c/d 1234567", "prose.lock:1: `c/d` is neither"),
        ] {
            let message = parse(text).unwrap_err().message;
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn a_merge_has_two_sides_and_its_base_is_left_out() {
        let lock = parse("#\n<<<<<<< a\na.b/c/d 1111111\n||||||| o\na.b/c/d 0000000\n=======\na.b/c/d 2222222\na.b/c/e 3333333\n>>>>>>> b\n").unwrap();
        let merge = lock.merge.clone().unwrap();
        assert_eq!(
            lock.pins.values().map(CommitId::as_str).collect::<Vec<_>>(),
            ["1111111", "3333333"]
        );
        assert_eq!(
            (
                merge.line,
                merge.conflicts.values().map(CommitId::as_str).collect()
            ),
            (2, vec!["2222222"])
        );
    }

    #[test]
    fn another_encoding_is_read_and_never_garbled() {
        let lock = Lock::parse("l", b"# caf\xe9\na.b/c/d 1234567\n").unwrap();
        assert_eq!(lock.pins.len(), 1);
        assert!(
            lock.render("l")
                .unwrap_err()
                .message
                .starts_with("l:1: This line is not UTF-8")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn writing_keeps_the_meaning_and_every_comment(lines in prop::collection::vec(
            r"( ?a\.b/c/[a-h][ \t]{1,2}[0-9A-Fa-f]{7,9}( +#[a-zé #]{0,5}x)?|#[a-zé ]{0,5}x||# prosedeps: hold a\.b/c/[a-d]|# prosedeps: a\.b/c/d@v[12] = 1234567|# prosedeps: settled a\.b/c/d at 1234567 against 7654321|[!-~]{0,3})\r?", 0..7)) {
            if let Ok(lock) = parse(&lines.join("\n")) {
                let written = String::from_utf8(lock.render("").unwrap()).unwrap();
                let again = parse(&written).unwrap();
                prop_assert!(lock.says_the_same(&again));
                prop_assert_eq!(again.render("").unwrap(), written.as_bytes());
                for comment in lines.iter().filter_map(|line| line.split_once('#')).map(|(_, comment)| comment.trim_end()) {
                    prop_assert!(written.contains(comment));
                }
            }
        }
    }
}
