//! The keys of a screen, and what its marks mean.

use crate::tui::document::Document;
use crate::tui::keys::Mode;
use crate::tui::theme::span;
use crate::tui::{keys, theme};

pub fn page(mode: Mode) -> Document {
    let mut document = Document::titled("Help");
    for binding in keys::bindings(mode) {
        document.push(
            span(format!("{:>13}  ", binding.label), theme::HEADING),
            [span(binding.help, theme::PLAIN)],
        );
    }
    document.gap();
    for (mark, meaning) in legend(mode) {
        document.push(
            span(format!("{mark:>13}  "), theme::BOLD),
            [span(meaning, theme::PLAIN)],
        );
    }
    document
}

fn legend(mode: Mode) -> &'static [(&'static str, &'static str)] {
    match mode {
        Mode::Tree => &[
            ("current", "The pin is the remote's HEAD"),
            ("behind by N", "The remote has N commits that the pin lacks"),
            ("diverged", "The remote differs, and has nothing newer"),
            ("missing", "Not installed at its pin; the pane says why"),
            ("at ID", "Installed at another commit than its pin"),
            ("edited", "Its installed files differ from the pin"),
            (
                "conflict",
                "Someone requires another commit of it; c settles that",
            ),
            ("unreferenced", "Pinned, though no source names it"),
            ("audit", "The audit has a finding on it"),
            ("(*)", "Unfolded elsewhere in the tree"),
        ],
        Mode::Review => &[
            ("[x]", "Accepted"),
            (
                "[ ]",
                "Skipped. A bump starts so if it is flagged, or was skipped last time",
            ),
            (
                "[?]",
                "Yours to decide: a conflict, or a flagged package that is new",
            ),
            ("[H]", "Skipped, and to be held"),
            ("!", "Flagged; the pane says why"),
            ("✓", "You have opened its diff"),
            ("↑N", "It has N new commits"),
            (
                "edited",
                "It would replace edits of yours, so it cannot be written without --force",
            ),
        ],
        Mode::Changes => &[
            ("!", "Flagged; the pane says why"),
            ("✓", "You have opened its diff"),
        ],
        Mode::Contents => &[("●", "Your project uses it")],
        Mode::Diff | Mode::RowDiff => &[
            ("A D M R", "Added, deleted, modified, renamed"),
            ("U", "Unchanged, and in use from now on"),
            ("⟦…⟧", "Hidden characters, decoded"),
            ("␛", "A control character"),
        ],
        Mode::Choice | Mode::Log | Mode::Page => &[],
    }
}
