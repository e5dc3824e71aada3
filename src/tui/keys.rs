//! One table decides what a key does, what the footer offers, and what the help page says.

use crossterm::event::KeyCode::*;
use crossterm::event::{KeyCode, KeyEvent};

use super::pager::Direction;
use super::pager::Direction::{Back, Forward};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Tree,
    Review,
    /// The review's screen, for changes on which there is nothing to decide.
    Changes,
    /// A list of commits, of which one can be taken.
    Choice,
    /// The same, only to be read.
    Log,
    Contents,
    Diff,
    /// The diff of a row on which there is something to decide.
    RowDiff,
    /// Any other page of text.
    Page,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// By so many rows.
    Move(isize),
    /// By so many screens.
    Page(isize),
    /// By so many rows, whichever pane has the focus.
    ScrollPane(isize),
    SwitchPane,
    Fold,
    Unfold,
    Find,
    FindAgain(Direction),
    Hunk(Direction),
    File(Direction),
    /// The next row that is flagged or undecided.
    Open(Direction),
    Root(Direction),
    AllFiles,
    Invert,
    Update,
    Install,
    Retry,
    Hold,
    Undo,
    Contents,
    Edit,
    Diff,
    LockDiff,
    Toggle,
    Accept,
    Skip,
    AcceptAll,
    SkipAll,
    Commits,
    Confirm,
    Write,
    Copy,
    Compare,
    Help,
    Leave,
    Clear,
}

pub struct Binding {
    modes: &'static [Mode],
    keys: &'static [(KeyCode, Action)],
    pub label: &'static str,
    /// The footer's word for it; empty for one that only the help page lists.
    pub short: &'static str,
    pub help: &'static str,
}

const fn bind(
    modes: &'static [Mode],
    keys: &'static [(KeyCode, Action)],
    label: &'static str,
    short: &'static str,
    help: &'static str,
) -> Binding {
    Binding {
        modes,
        keys,
        label,
        short,
        help,
    }
}

const TREE: &[Mode] = &[Mode::Tree];
const REVIEW: &[Mode] = &[Mode::Review];
const ROWS: &[Mode] = &[Mode::Review, Mode::Changes];
const MAIN: &[Mode] = &[Mode::Tree, Mode::Review, Mode::Changes];
const COMMITS: &[Mode] = &[Mode::Choice, Mode::Log];
const DIFF: &[Mode] = &[Mode::Diff, Mode::RowDiff];
const TEXT: &[Mode] = &[Mode::Diff, Mode::RowDiff, Mode::Page];
const LISTS: &[Mode] = &[
    Mode::Tree,
    Mode::Review,
    Mode::Changes,
    Mode::Choice,
    Mode::Log,
    Mode::Contents,
];
const LAYERS: &[Mode] = &[
    Mode::Choice,
    Mode::Log,
    Mode::Contents,
    Mode::Diff,
    Mode::RowDiff,
    Mode::Page,
];
#[rustfmt::skip]
const ALL: &[Mode] = &[Mode::Tree, Mode::Review, Mode::Changes, Mode::Choice, Mode::Log, Mode::Contents, Mode::Diff, Mode::RowDiff, Mode::Page];
const FAR: isize = isize::MAX / 2;

/// In the order of the footer, which drops entries from the end, but never the last two.
#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    bind(TREE, &[(Char('u'), Action::Update)], "u", "update", "Review the updates"),
    bind(TREE, &[(Char('i'), Action::Install)], "i", "install", "Install; a conflict or a flag opens the review"),
    bind(REVIEW, &[(Char(' '), Action::Toggle)], "space", "toggle", "Accept or skip this row"),
    bind(REVIEW, &[(Char('w'), Action::Write)], "w", "write", "Write the lock and install"),
    bind(ROWS, &[(Char('d'), Action::Diff), (Enter, Action::Confirm)], "d", "diff", "Open the diff; enter opens it at the first flag"),
    bind(TREE, &[(Char('d'), Action::Diff)], "d", "diff", "Open the diff from the pin to the remote"),
    bind(&[Mode::Tree, Mode::Review], &[(Char('c'), Action::Commits)], "c", "choose", "Read the commits, and take another one"),
    bind(&[Mode::Changes], &[(Char('c'), Action::Commits)], "c", "commits", "Read the commits"),
    bind(ROWS, &[(Char('n'), Action::Open(Forward)), (Char('N'), Action::Open(Back))], "n", "next", "Next row that is flagged or undecided; N, the previous"),
    bind(REVIEW, &[(Char('A'), Action::AcceptAll), (Char('S'), Action::SkipAll)], "A S", "all", "Accept or skip every row that is listed"),
    bind(TREE, &[(Enter, Action::Confirm)], "enter", "contents", "List the package's contracts or skills"),
    bind(&[Mode::Changes], &[(Char('f'), Action::Contents)], "f", "contents", "List the package's contracts or skills"),
    bind(&[Mode::Choice], &[(Enter, Action::Confirm), (Char(' '), Action::Confirm)], "enter", "take", "Take this commit"),
    bind(COMMITS, &[(Char('d'), Action::Diff)], "d", "read", "Read this commit: its message and its own diff"),
    bind(&[Mode::Log], &[(Enter, Action::Diff)], "enter", "", "The same"),
    bind(&[Mode::Contents], &[(Enter, Action::Confirm)], "enter", "read", "Read its source on the whole screen"),
    bind(&[Mode::Contents], &[(Char('e'), Action::Edit)], "e", "edit", "Open it in $EDITOR"),
    bind(&[Mode::RowDiff], &[(Char('x'), Action::Accept)], "x", "accept", "Accept this row, and go on to the next"),
    bind(&[Mode::RowDiff], &[(Char('s'), Action::Skip)], "s", "skip", "Skip this row, and go on to the next"),
    bind(DIFF, &[(Char(']'), Action::Hunk(Forward)), (Char('['), Action::Hunk(Back))], "] [", "hunk", "Next or previous hunk"),
    bind(DIFF, &[(Tab, Action::File(Forward)), (BackTab, Action::File(Back)), (Char('}'), Action::File(Forward)), (Char('{'), Action::File(Back))], "tab", "file", "Next file; with shift, the previous"),
    bind(DIFF, &[(Char('a'), Action::AllFiles)], "a", "all files", "Show or fold the files that your project does not use"),
    bind(LISTS, &[(Char('/'), Action::Find)], "/", "filter", "Filter the list; esc clears it"),
    bind(TEXT, &[(Char('/'), Action::Find)], "/", "search", "Search"),
    bind(TEXT, &[(Char('n'), Action::FindAgain(Forward)), (Char('N'), Action::FindAgain(Back))], "n N", "match", "Next or previous match"),
    bind(LISTS, &[(Tab, Action::SwitchPane), (BackTab, Action::SwitchPane)], "tab", "pane", "Focus the other pane, where enter opens a flag or a commit"),
    bind(&[Mode::Changes], &[(Char(']'), Action::Root(Forward)), (Char('['), Action::Root(Back))], "] [", "", "Next or previous project, where several changed"),
    bind(REVIEW, &[(Char('L'), Action::LockDiff)], "L", "lock", "Show the lock's diff as it would be written"),
    bind(TREE, &[(Char('H'), Action::Hold)], "H", "hold", "Hold this pin out of updates, or release it"),
    bind(REVIEW, &[(Char('H'), Action::Hold)], "H", "hold", "Skip this row, and hold its pin out of later updates"),
    bind(TREE, &[(Char('U'), Action::Undo)], "U", "undo", "Undo the last write; once more redoes it"),
    bind(LISTS, &[(Char('y'), Action::Copy)], "y", "copy", "Copy the commit's id, or the reference"),
    bind(MAIN, &[(Char('o'), Action::Compare)], "o", "web", "Open the host's page that compares the two commits"),
    bind(&[Mode::Tree, Mode::Review], &[(Char('r'), Action::Retry)], "r", "retry", "Try what failed again, and ask the remotes afresh"),
    bind(TREE, &[(Char('v'), Action::Invert)], "v", "invert", "Invert the tree: who requires each package"),
    bind(TREE, &[(Char('h'), Action::Fold), (Left, Action::Fold), (Char('l'), Action::Unfold), (Right, Action::Unfold)], "h l", "fold", "Fold or unfold; also ← →"),
    bind(LISTS, &[(Char('J'), Action::ScrollPane(3)), (Char('K'), Action::ScrollPane(-3))], "J K", "", "Scroll the other pane"),
    bind(ALL, &[(Char('j'), Action::Move(1)), (Down, Action::Move(1)), (Char('k'), Action::Move(-1)), (Up, Action::Move(-1))], "j k", "", "Down or up; also ↓ ↑ and the mouse"),
    bind(ALL, &[(PageDown, Action::Page(1)), (PageUp, Action::Page(-1))], "^f ^b", "", "A screen down or up; also pgdn and pgup"),
    bind(TEXT, &[(Char(' '), Action::Page(1)), (Char('b'), Action::Page(-1))], "space b", "", "The same"),
    bind(ALL, &[(Char('g'), Action::Move(-FAR)), (Home, Action::Move(-FAR)), (Char('G'), Action::Move(FAR)), (End, Action::Move(FAR))], "g G", "", "To the top or the end"),
    bind(ALL, &[], "^z ^c", "", "Suspend; cancel the work and quit"),
    bind(ALL, &[(Char('?'), Action::Help)], "?", "help", "This page"),
    bind(&[Mode::Tree, Mode::Changes], &[(Char('q'), Action::Leave), (Esc, Action::Clear)], "q", "quit", "Quit"),
    bind(REVIEW, &[(Char('q'), Action::Leave), (Esc, Action::Clear)], "q", "discard", "Discard the review; nothing is written"),
    bind(LAYERS, &[(Char('q'), Action::Leave), (Esc, Action::Leave)], "q", "back", "Go back; also esc"),
];

pub fn bindings(mode: Mode) -> impl Iterator<Item = &'static Binding> {
    BINDINGS
        .iter()
        .filter(move |binding| binding.modes.contains(&mode))
}

pub fn action(mode: Mode, key: KeyEvent) -> Option<Action> {
    bindings(mode)
        .flat_map(|binding| binding.keys)
        .find(|(code, _)| *code == key.code)
        .map(|(_, action)| *action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_means_two_things_on_one_screen() {
        for mode in ALL {
            let keys: Vec<_> = bindings(*mode)
                .flat_map(|binding| binding.keys)
                .map(|(code, _)| code)
                .collect();
            assert_eq!(
                keys.iter().collect::<std::collections::HashSet<_>>().len(),
                keys.len(),
                "{mode:?}"
            );
        }
    }
}
