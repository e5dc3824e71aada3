//! One sentence or statement in a plain spelling, which knows where its words came from.

use std::ops::Range;

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use unicode_normalization::UnicodeNormalization;

use super::Listener;

/// A longer passage is read in parts, which overlap. That bounds the memory and the work of each rule.
const LONGEST: usize = 8192;
const OVERLAP: usize = 1024;

/// The text has single spaces and no quotes or invisible characters, and look-alikes of ASCII are ASCII.
#[derive(Debug, Default)]
pub struct Passage {
    text: String,
    /// For each word, its offset in `text` and in the file.
    words: Vec<(usize, usize)>,
    /// The parts of `text` that are code.
    code: Vec<Range<usize>>,
}

impl Passage {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn code(&self) -> &[Range<usize>] {
        &self.code
    }

    /// Where in the file the word at `offset` starts.
    pub fn source(&self, offset: usize) -> usize {
        let following = self.words.partition_point(|(start, _)| *start <= offset);
        self.words
            .get(following.saturating_sub(1))
            .map_or(0, |(_, at)| *at)
    }

    /// Adds running text, and hands over each sentence that ends in it.
    pub(super) fn push_prose(&mut self, text: &str, at: usize, listener: &mut dyn Listener) {
        for (offset, c) in text.char_indices() {
            if c.is_whitespace() && self.ends_a_sentence() {
                self.finish(listener);
            }
            self.push_char(c, at + offset, listener);
        }
    }

    /// `source` gives the place in the file for an offset in `text`.
    pub(super) fn push_code(
        &mut self,
        text: &str,
        source: impl Fn(usize) -> usize,
        listener: &mut dyn Listener,
    ) {
        self.code.push(self.text.len()..usize::MAX);
        for (offset, c) in text.char_indices() {
            self.push_char(c, source(offset), listener);
        }
        if let Some(open) = self.code.last_mut() {
            open.end = self.text.len();
        }
    }

    /// Hands the passage over, and starts the next.
    pub(super) fn finish(&mut self, listener: &mut dyn Listener) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.hand_over(listener);
        }
        self.text.clear();
        self.words.clear();
        self.code.clear();
    }

    fn hand_over(&mut self, listener: &mut dyn Listener) {
        let end = self.text.len();
        self.code
            .iter_mut()
            .for_each(|code| *code = code.start.min(end)..code.end.min(end));
        listener.passage(self);
    }

    fn ends_a_sentence(&self) -> bool {
        let ends_in_code = self
            .code
            .last()
            .is_some_and(|code| code.end == self.text.len());
        self.text.ends_with(['.', '!', '?'])
            && !ends_in_code
            && ![" .", "..", "e.g.", "i.e."]
                .iter()
                .any(|ending| self.text.ends_with(ending))
    }

    fn push_char(&mut self, c: char, at: usize, listener: &mut dyn Listener) {
        if self.text.len() >= LONGEST {
            self.start_next_part(listener);
        }
        let is_between_words = self.text.is_empty() || self.text.ends_with(' ');
        if c.is_whitespace() {
            if !is_between_words {
                self.text.push(' ');
            }
            return;
        }
        if is_between_words
            && self
                .words
                .last()
                .is_none_or(|(start, _)| *start < self.text.len())
        {
            self.words.push((self.text.len(), at));
        }
        if c.is_ascii() {
            self.text.extend(Some(c).filter(is_kept));
        } else if !CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c) {
            self.text.extend(as_ascii(c).chars().filter(is_kept));
        }
    }

    fn start_next_part(&mut self, listener: &mut dyn Listener) {
        let is_in_code = self.code.last().is_some_and(|code| code.end == usize::MAX);
        self.hand_over(listener);
        let cut = self.text.floor_char_boundary(self.text.len() - OVERLAP);
        let first_word = (cut, self.source(cut));
        self.text.drain(..cut);
        self.words.retain(|(start, _)| *start > cut);
        self.words.insert(0, first_word);
        self.words.iter_mut().for_each(|(start, _)| *start -= cut);
        self.code = Vec::from_iter(is_in_code.then_some(0..usize::MAX));
    }
}

fn is_kept(c: &char) -> bool {
    !matches!(c, '\'' | '"' | '`') && !c.is_control()
}

/// The ASCII that `c` looks like, or else `c`.
fn as_ascii(c: char) -> String {
    let plain: String = [c].into_iter().nfkc().collect();
    if plain.is_ascii() {
        return plain;
    }
    let look_alike: String = unicode_security::skeleton(&plain).collect();
    if look_alike.is_ascii() {
        look_alike
    } else {
        c.to_string()
    }
}
