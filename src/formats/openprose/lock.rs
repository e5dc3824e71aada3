//! `prose.lock`: pins, what prosedeps remembers on comment lines, and the user's own comments.

use std::collections::{BTreeMap, BTreeSet};

use super::reference::{is_version, repo_id};
use crate::{
    error::{Error, Kind, Result},
    model::{CommitId, MAX_PACKAGES, RepoId},
    text,
};

const HEADER: &str = "# prose.lock: the commit of every dependency. Keep it in git.";
const DIRECTIVE: &str = "prosedeps:";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    pub pins: BTreeMap<RepoId, CommitId>,
    /// The commit that each `@version` stood for when it was first met, or last updated.
    pub versions: BTreeMap<(RepoId, String), CommitId>,
    pub holds: BTreeSet<RepoId>,
    /// Set while the file holds the markers of a git merge. `pins` is then our side.
    pub merge: Option<Merge>,
    layout: Layout,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Merge {
    /// Of the first marker.
    pub line: usize,
    /// Where the other side differs from ours.
    pub theirs: BTreeMap<RepoId, CommitId>,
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
        Self { layout: Layout { header: vec![HEADER.into()], ..Layout::default() }, ..Self::default() }
    }

    /// `file` is the name to give in errors.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        let mut lock = Self::default();
        lock.layout.bom = bytes.starts_with("\u{FEFF}".as_bytes());
        lock.layout.crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let (mut comments, mut in_base) = (Vec::new(), false);
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split_terminator(['\n', '\r'])) {
            if line.contains('\u{FFFD}') {
                lock.layout.lossy_line.get_or_insert(number);
            }
            if let Some(marker) =
                ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].into_iter().find(|marker| line.starts_with(marker))
            {
                lock.merge.get_or_insert_with(|| Merge { line: number, ..Merge::default() });
                in_base = marker == "|||||||";
            } else if !in_base {
                lock.read_line(number, line, &mut comments).map_err(|error| error.at(file, number))?;
            }
        }
        if lock.pins.is_empty() { &mut lock.layout.header } else { &mut lock.layout.footer }.append(&mut comments);
        Ok(lock)
    }

    fn read_line(&mut self, number: usize, line: &str, comments: &mut Vec<String>) -> Result<()> {
        let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
        let foreign = || {
            let error = Error::new("This is not a line of an OpenProse lock");
            error.hint(
                "Each line is `host/owner/repo <commit>` or a `#` comment. Correct it, or delete the file and install.",
            )
        };
        match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [] if self.read_directive(comment)? => {}
            [] => comments.push(line.to_owned()),
            [repo, commit] if repo.contains('/') => {
                let repo = repo_id(repo).map_err(|error| Error { hint: foreign().hint, ..error })?;
                let commit = CommitId::parse(commit).ok_or_else(|| {
                    Error::new(format!("The pin of {repo} is not a commit id"))
                        .hint("Write at least 7 hex digits of the id.")
                })?;
                if self.pins.is_empty() {
                    self.layout.header.append(comments);
                }
                let notes =
                    self.layout.notes.entry(repo.clone()).or_insert_with(|| Notes { line: number, ..Notes::default() });
                notes.above.append(comments);
                let beside = line[entry.trim_end().len()..].trim_end();
                if notes.beside != beside {
                    notes.beside += beside;
                }
                self.pin(repo, commit)?;
            }
            _ => return Err(foreign()),
        }
        Ok(())
    }

    fn pin(&mut self, repo: RepoId, commit: CommitId) -> Result<()> {
        match (self.pins.get(&repo), &mut self.merge) {
            (Some(first), _) if first.same(&commit) => {}
            (Some(_), Some(merge)) => _ = merge.theirs.insert(repo, commit),
            (Some(_), None) => {
                let error = Error::new(format!("{repo} is pinned twice, at different commits"));
                return Err(error
                    .detail(format!("The other pin is on line {}", self.line_of(&repo)))
                    .hint("Delete one of the two lines."));
            }
            (None, _) if self.pins.len() >= MAX_PACKAGES => {
                return Err(Error::new(format!("The lock is past the limit of {MAX_PACKAGES} repos")));
            }
            (None, _) => _ = self.pins.insert(repo, commit),
        }
        Ok(())
    }

    /// False for any other comment, also for a directive of a later release, which is then kept as it is.
    fn read_directive(&mut self, comment: &str) -> Result<bool> {
        let Some((label, directive)) = comment.trim_start().split_at_checked(DIRECTIVE.len()) else { return Ok(false) };
        match directive.split_whitespace().collect::<Vec<_>>()[..] {
            _ if !label.eq_ignore_ascii_case(DIRECTIVE) => return Ok(false),
            [verb, repo] if verb.eq_ignore_ascii_case("hold") => _ = self.holds.insert(repo_id(repo)?),
            [name, "=", commit] => {
                let parts =
                    name.split_once('@').filter(|(_, version)| is_version(version)).zip(CommitId::parse(commit));
                let ((repo, version), commit) = parts.ok_or_else(|| {
                    Error::new("This is not `host/owner/repo@version = <commit>`").hint("Delete the line.")
                })?;
                self.versions.entry((repo_id(repo)?, version.to_owned())).or_insert(commit);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The line of a repo's pin; 1 where it has none.
    pub fn line_of(&self, repo: &RepoId) -> usize {
        self.layout.notes.get(repo).map_or(1, |notes| notes.line)
    }

    /// The error for a run that cannot settle a merge.
    pub fn merge_error(&self, file: &str) -> Option<Error> {
        let error = Error::new("The lock holds the markers of an unfinished git merge").kind(Kind::Merged);
        let hint = "Run `prosedeps install` in a terminal to choose between the sides, or edit the file.";
        self.merge.as_ref().map(|merge| error.hint(hint).at(file, merge.line))
    }

    /// Whether writing `other` would record nothing new.
    pub fn says_the_same(&self, other: &Self) -> bool {
        fn same<K: PartialEq>(a: &BTreeMap<K, CommitId>, b: &BTreeMap<K, CommitId>) -> bool {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && a.1.same(b.1))
        }
        same(&self.pins, &other.pins)
            && same(&self.versions, &other.versions)
            && self.holds == other.holds
            && self.merge == other.merge
    }

    pub fn render(&self, file: &str) -> Result<Vec<u8>> {
        if let Some(line) = self.layout.lossy_line {
            return Err(Error::new("This line is not UTF-8, and rewriting the lock would garble it")
                .hint("Save the file as UTF-8.")
                .at(file, line));
        }
        let mut lines = self.layout.header.clone();
        for repo in self.pins.keys().chain(self.layout.notes.keys()).collect::<BTreeSet<_>>() {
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
            self.versions.iter().map(|((repo, version), commit)| format!("# {DIRECTIVE} {repo}@{version} = {commit}")),
        );
        lines.extend(self.holds.iter().map(|repo| format!("# {DIRECTIVE} hold {repo}")));
        let (bom, end) = (if self.layout.bom { "\u{FEFF}" } else { "" }, if self.layout.crlf { "\r\n" } else { "\n" });
        Ok(lines.iter().fold(bom.to_owned(), |text, line| text + line + end).into_bytes())
    }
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
        let expected =
            "\u{FEFF}# top\r\n# about m\r\n# gone\r\na.b/c/z abcdef0  # last\r\n# end\r\n# prosedeps: hold a.b/c/z\r\n";
        assert_eq!(String::from_utf8(lock.render("").unwrap()).unwrap(), expected);
    }

    #[test]
    fn faults_name_their_line() {
        for (text, start) in [
            ("a.b/c/d 1234567\n\na.b/c/d 7654321", "prose.lock:3: a.b/c/d is pinned twice"),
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
        let merge = lock.merge.unwrap();
        assert_eq!(lock.pins.values().map(CommitId::as_str).collect::<Vec<_>>(), ["1111111", "3333333"]);
        assert_eq!((merge.line, merge.theirs.values().map(CommitId::as_str).collect()), (2, vec!["2222222"]));
    }

    #[test]
    fn another_encoding_is_read_and_never_garbled() {
        let lock = Lock::parse("l", b"# caf\xe9\na.b/c/d 1234567\n").unwrap();
        assert_eq!(lock.pins.len(), 1);
        assert!(lock.render("l").unwrap_err().message.starts_with("l:1: This line is not UTF-8"));
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn writing_keeps_the_meaning_and_every_comment(lines in prop::collection::vec(
            r"( ?a\.b/c/[a-h][ \t]{1,2}[0-9A-Fa-f]{7,9}( +#[a-zé #]{0,5}x)?|#[a-zé ]{0,5}x||# prosedeps: hold a\.b/c/[a-d]|# prosedeps: a\.b/c/d@v[12] = 1234567|[!-~]{0,3})\r?", 0..7)) {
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
