//! Git's three-way merge of one text file.

use gix::diff::blob::{Algorithm, InternedInput};
use gix::merge::blob::Resolution;
use gix::merge::blob::builtin_driver::text;

/// Applies the changes from `base` to `theirs` on top of `ours`. `None` if they conflict.
pub fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let mut input = InternedInput::default();
    let merge = text::Merge::new(&mut input, ours, base, theirs, Algorithm::Myers);
    let mut merged = Vec::new();
    let resolution = merge.run(
        &mut merged,
        text::Labels::default(),
        text::Conflict::default(),
    );
    (resolution == Resolution::Complete).then_some(merged)
}
