//! One table decides what a key does, what the footer offers, and what the help page says.

use crossterm::event::{KeyCode, KeyCode::*, KeyEvent};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Browse,
    Review,
    Commits,
    Contracts,
    Diff,
    /// Any other page of text.
    Page,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(isize),
    /// By so many screens.
    Leaf(isize),
    /// The pane beside or below the list, by so many lines.
    Peek(isize),
    Fold,
    Unfold,
    Find,
    FindAgain(isize),
    Hunk(isize),
    Section(isize),
    AllFiles,
    Invert,
    Update,
    Install,
    Retry,
    Hold,
    Undo,
    Contracts,
    Edit,
    Diff,
    LockDiff,
    Toggle,
    AcceptAll,
    Choose,
    Confirm,
    Write,
    Help,
    Back,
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
    Binding { modes, keys, label, short, help }
}

const BROWSE: &[Mode] = &[Mode::Browse];
const REVIEW: &[Mode] = &[Mode::Review];
const DIFF: &[Mode] = &[Mode::Diff];
const TEXT: &[Mode] = &[Mode::Diff, Mode::Page];
const WITH_PANE: &[Mode] = &[Mode::Browse, Mode::Review, Mode::Contracts];
const LISTS: &[Mode] = &[Mode::Browse, Mode::Commits, Mode::Contracts];
const OVERLAYS: &[Mode] = &[Mode::Commits, Mode::Contracts, Mode::Diff, Mode::Page];
const ALL: &[Mode] = &[Mode::Browse, Mode::Review, Mode::Commits, Mode::Contracts, Mode::Diff, Mode::Page];
const FAR: isize = isize::MAX / 2;

/// In the order of the footer, which drops entries from the end, but never the last two.
#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    bind(BROWSE, &[(Char('u'), Action::Update)], "u", "update", "Review the updates"),
    bind(BROWSE, &[(Char('i'), Action::Install)], "i", "install", "Install; a new conflict opens the review"),
    bind(REVIEW, &[(Char(' '), Action::Toggle)], "space", "toggle", "Accept or skip this row"),
    bind(REVIEW, &[(Char('w'), Action::Write)], "w", "write", "Write the lock and install"),
    bind(REVIEW, &[(Char('d'), Action::Diff), (Enter, Action::Diff)], "d", "diff", "Open the diff"),
    bind(BROWSE, &[(Char('d'), Action::Diff)], "d", "diff", "Open the diff from the pin to the remote"),
    bind(REVIEW, &[(Char('c'), Action::Choose)], "c", "choose", "Take another commit or tag"),
    bind(REVIEW, &[(Char('A'), Action::AcceptAll)], "A", "all", "Accept every row, flagged ones too"),
    bind(REVIEW, &[(Char('L'), Action::LockDiff)], "L", "lock", "Show the lock's diff as it would be written"),
    bind(BROWSE, &[(Enter, Action::Contracts), (Char('c'), Action::Contracts)], "enter", "contracts", "List and preview the package's contracts"),
    bind(&[Mode::Commits], &[(Enter, Action::Confirm), (Char(' '), Action::Confirm)], "enter", "take", "Take this commit"),
    bind(&[Mode::Contracts], &[(Enter, Action::Confirm)], "enter", "read", "Read it on the whole screen"),
    bind(&[Mode::Contracts], &[(Char('e'), Action::Edit)], "e", "edit", "Open it in $EDITOR"),
    bind(DIFF, &[(Char(']'), Action::Hunk(1)), (Char('['), Action::Hunk(-1))], "] [", "hunk", "Next or previous hunk"),
    bind(DIFF, &[(Tab, Action::Section(1)), (BackTab, Action::Section(-1)), (Char('}'), Action::Section(1)), (Char('{'), Action::Section(-1))], "tab", "file", "Next file; with shift, the previous"),
    bind(DIFF, &[(Char('a'), Action::AllFiles)], "a", "all files", "Show or fold the files that your project does not use"),
    bind(LISTS, &[(Char('/'), Action::Find)], "/", "filter", "Filter by name; esc clears it"),
    bind(TEXT, &[(Char('/'), Action::Find)], "/", "search", "Search"),
    bind(TEXT, &[(Char('n'), Action::FindAgain(1)), (Char('N'), Action::FindAgain(-1))], "n N", "match", "Next or previous match"),
    bind(&[Mode::Browse, Mode::Review], &[(Char('r'), Action::Retry)], "r", "retry", "Try what failed again, and ask the remotes afresh"),
    bind(WITH_PANE, &[(Char('J'), Action::Peek(3)), (Char('K'), Action::Peek(-3))], "J K", "scroll", "Scroll the other pane"),
    bind(BROWSE, &[(Char('v'), Action::Invert)], "v", "invert", "Invert the tree: who requires each package"),
    bind(BROWSE, &[(Char('H'), Action::Hold)], "H", "hold", "Hold this pin out of updates, or release it"),
    bind(BROWSE, &[(Char('U'), Action::Undo)], "U", "undo", "Undo the last write; once more redoes it"),
    bind(BROWSE, &[(Char('h'), Action::Fold), (Left, Action::Fold), (Char('l'), Action::Unfold), (Right, Action::Unfold)], "h l", "fold", "Fold or unfold; also ← →"),
    bind(ALL, &[(Char('j'), Action::Move(1)), (Down, Action::Move(1)), (Char('k'), Action::Move(-1)), (Up, Action::Move(-1))], "j k", "move", "Down or up; also ↓ ↑ and the mouse"),
    bind(ALL, &[(PageDown, Action::Leaf(1)), (PageUp, Action::Leaf(-1))], "pgdn pgup", "", "A screen down or up"),
    bind(TEXT, &[(Char(' '), Action::Leaf(1)), (Char('b'), Action::Leaf(-1))], "space b", "", "A screen down or up"),
    bind(ALL, &[(Char('g'), Action::Move(-FAR)), (Home, Action::Move(-FAR)), (Char('G'), Action::Move(FAR)), (End, Action::Move(FAR))], "g G", "", "To the top or the end"),
    bind(ALL, &[(Char('?'), Action::Help)], "?", "help", "This page"),
    bind(BROWSE, &[(Char('q'), Action::Back), (Esc, Action::Clear)], "q", "quit", "Quit; ctrl-c cancels the work and quits anywhere"),
    bind(REVIEW, &[(Char('q'), Action::Back)], "q", "discard", "Discard the review; nothing is written"),
    bind(OVERLAYS, &[(Char('q'), Action::Back), (Esc, Action::Back)], "q", "back", "Go back; also esc"),
];

pub fn bindings(mode: Mode) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.modes.contains(&mode))
}

pub fn action(mode: Mode, key: KeyEvent) -> Option<Action> {
    bindings(mode).flat_map(|binding| binding.keys).find(|(code, _)| *code == key.code).map(|(_, action)| *action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_means_two_things_on_one_screen() {
        for mode in ALL {
            let keys: Vec<_> = bindings(*mode).flat_map(|binding| binding.keys).map(|(code, _)| code).collect();
            assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len(), "{mode:?}");
        }
    }
}
