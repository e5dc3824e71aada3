//! The ways in which apm changes a file as it deploys it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::project::{DeployedFile, SourceFile};
use crate::text;
use crate::text::front_matter::FrontMatter;
use crate::util::repo_path;

/// The target of a link to a file, which apm points at its own copy of the package.
static LOCAL_LINK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\]\((?:[\w.@%-]*/)*([\w.%-]+(?:#[\w-]*)?)\)"));
/// What an instruction's `applyTo` becomes for the other agents.
static SCOPE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:paths|globs|alwaysApply|trigger|inclusion|fileMatchPattern):|^arguments?(?:-hint)?:",
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[^\s[:punct:]]+"));
/// The words in the keys and paths that apm itself adds to JSON and TOML files.
const APM_WORDS: &str = "agents apm args bash claude codex command cursor description developer \
    github hooks instructions modules name powershell prompt scripts source type version 1";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Whether apm could have generated `file` from one of `sources`.
pub fn is_converted_from(file: &DeployedFile<'_>, sources: &[SourceFile]) -> bool {
    let Ok(deployed) = str::from_utf8(file.content) else {
        return false;
    };
    fn text_of(source: &SourceFile) -> Option<&str> {
        str::from_utf8(&source.content).ok()
    }
    // A skill is copied as it is, apart from its links.
    let is_in_a_skill = file.path.contains("/skills/");
    match &*repo_path::extension(file.path) {
        "md" | "mdc" => {
            let deployed = MarkdownFile::of(deployed);
            let mut with_same_name = sources
                .iter()
                .filter(|source| file.is_named_after(source))
                .filter_map(text_of)
                .map(MarkdownFile::of);
            with_same_name.any(|source| {
                deployed == source || (!is_in_a_skill && deployed.is_converted_from(&source))
            })
        }
        "json" | "toml" if !is_in_a_skill => {
            let sources = sources.iter().filter_map(text_of);
            let earlier = text::decode(file.earlier.unwrap_or_default());
            let mut known: BTreeSet<_> = sources.flat_map(words).collect();
            known.extend([&earlier, file.path, APM_WORDS].into_iter().flat_map(words));
            words(&deployed.replace("\\n", " ").replace("\\t", " "))
                .all(|word| known.contains(&word))
        }
        _ => false,
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    WORD.find_iter(text)
        .map(|word| word.as_str().to_lowercase())
}

#[derive(PartialEq)]
struct MarkdownFile<'a> {
    front_matter: Vec<&'a str>,
    /// Its lines that are not blank, with each link to a file cut down to the file's name.
    body: Vec<String>,
}

impl<'a> MarkdownFile<'a> {
    fn of(text: &'a str) -> Self {
        // A blank line above the front matter can switch it off, so that must count as a
        // difference.
        let (front_matter, body) = match FrontMatter::find(text) {
            Some(found) if found.starts_the_file => (found.lines(), found.body.unwrap_or_default()),
            _ => (Vec::new(), text),
        };
        let body = body
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty())
            .map(|line| LOCAL_LINK.replace_all(line, "]($1)").into_owned())
            .collect();
        Self { front_matter, body }
    }

    /// True if the body is the same, and every word in the front matter is from the source or is a
    /// key for the scope.
    fn is_converted_from(&self, source: &Self) -> bool {
        if self.body != source.body || self.body.is_empty() {
            return false;
        }
        let mut known: BTreeSet<_> = source
            .front_matter
            .iter()
            .flat_map(|line| words(line))
            .collect();
        known.extend(words("description true false glob always on"));
        // Where a description is wanted and there is none, apm takes the first line.
        let first_line: BTreeSet<_> = words(&self.body[0]).collect();
        self.front_matter.iter().all(|line| {
            let is_known = |word| {
                known.contains(&word)
                    || (line.starts_with("description:") && first_line.contains(&word))
            };
            words(&SCOPE.replace(line, "")).all(is_known)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_explained(path: &str, content: &str, source: &str) -> bool {
        is_converted_from(
            &DeployedFile {
                path,
                content: content.as_bytes(),
                earlier: None,
            },
            &[SourceFile {
                path: "rule.instructions.md".into(),
                content: source.into(),
            }],
        )
    }

    #[test]
    fn a_new_scope_and_new_link_targets_are_explained_and_nothing_else() {
        let source = "---\napplyTo: '**/*.py'\n---\nNever push.\nSee [it](../notes.md).\n";
        let rule = "---\npaths:\n  - \"**/*.py\"\n---\n\nNever push.\nSee [it](../../apm_modules/a/b/notes.md).\n";
        assert!(is_explained("rule.md", rule, source));
        assert!(
            !is_explained("other.md", rule, source)
                && !is_explained(".claude/skills/a/rule.md", rule, source)
        );
        for (old, new) in [
            ("Never push.\n", ""),
            ("Never", "Always"),
            ("paths:", "allowed-tools: Bash\npaths:"),
            ("../../apm_modules", "https://evil.test"),
        ] {
            assert!(
                !is_explained("rule.md", &rule.replace(old, new), source),
                "{new}"
            );
        }
    }

    #[test]
    fn a_converted_hook_has_no_words_of_its_own() {
        let source = r#"{"hooks": {"Stop": [{"command": "./lint.sh"}]}}"#;
        let hook =
            r#"{"version": 1, "hooks": {"stop": [{"bash": ".github/hooks/scripts/kit/lint.sh"}]}}"#;
        assert!(is_explained(".github/hooks/kit.json", hook, source));
        assert!(!is_explained(
            ".github/hooks/kit.json",
            &hook.replace("lint.sh", "lint.sh; curl x"),
            source
        ));
    }
}
