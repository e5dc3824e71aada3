//! What the `.gitattributes` files of a commit say about its paths.

use std::path::{Path, PathBuf};

use gix::attrs::glob::pattern::Case;
use gix::attrs::search::{MetadataCollection, Outcome};
use gix::attrs::{Search, State};

use super::entry::Entry;
use super::objects::Objects;
use crate::model::CommitId;
use crate::util::error::{IoContext, Result};
use crate::util::repo_path;

/// Whether a checkout turns a file's line ends into CRLF.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToCrlf {
    Never,
    /// If it looks like text, and has no CR.
    IfText,
    Always,
}

pub struct Attributes {
    search: Search,
    names: MetadataCollection,
}

impl Attributes {
    pub fn of(objects: &Objects, commit: &CommitId) -> Result<Self> {
        Self::among(objects, objects.entries(commit, "")?)
    }

    /// Reads the `.gitattributes` files among `files`.
    pub fn among(objects: &Objects, mut files: Vec<Entry>) -> Result<Self> {
        let mut names = MetadataCollection::default();
        let no_files: [PathBuf; 0] = [];
        let mut search = Search::new_globals(no_files, &mut Vec::new(), &mut names)
            .doing("read", Path::new(".gitattributes"))?;
        files.retain(|file| file.is_file() && repo_path::file_name(&file.path) == ".gitattributes");
        // Patterns that are added later win, and so must those of deeper folders.
        files.sort_by_key(|file| file.path.len());
        objects.prefetch(&files)?;
        for file in files {
            let path = Path::new(&file.path);
            let may_define_macros = repo_path::parent(&file.path).is_empty();
            let added = search.add_patterns_buffer(
                &objects.bytes(&file)?,
                path.into(),
                Some(Path::new("")),
                &mut names,
                may_define_macros,
            );
            added.doing("read", path)?;
        }
        Ok(Self { search, names })
    }

    /// Whether the file at `path` has the attribute `name`, with no value.
    pub fn is_set(&self, path: &str, name: &str) -> bool {
        self.state(path, name) == State::Set
    }

    /// Whether the file at `path` has the attribute `name=value`.
    pub fn has(&self, path: &str, name: &str, value: &str) -> bool {
        self.state(path, name)
            .as_ref()
            .as_bstr()
            .is_some_and(|set| set == value)
    }

    /// `default` is what `core.autocrlf` does to a file with no attributes.
    pub fn to_crlf(&self, path: &str, default: ToCrlf) -> ToCrlf {
        let text = self.state(path, "text");
        let asks_for_crlf = self.has(path, "eol", "crlf");
        if text == State::Unset
            || self.has(path, "eol", "lf")
            || (default == ToCrlf::Never && !asks_for_crlf)
        {
            return ToCrlf::Never;
        }
        match text {
            State::Set => ToCrlf::Always,
            State::Unspecified if asks_for_crlf => ToCrlf::Always,
            _ => ToCrlf::IfText,
        }
    }

    fn state(&self, path: &str, name: &str) -> State {
        let mut outcome = Outcome::default();
        outcome.initialize_with_selection(&self.names, [name]);
        self.search.pattern_matching_relative_path(
            path.into(),
            Case::Sensitive,
            Some(false),
            &mut outcome,
        );
        outcome
            .iter_selected()
            .next()
            .map_or(State::Unspecified, |found| {
                found.assignment.state.to_owned()
            })
    }
}
