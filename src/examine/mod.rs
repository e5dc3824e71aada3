//! What a change of a package does: its commits, its files, and the reasons to look twice. It knows no format.
//!
//! A format says which files a commit [delivers](Delivery). [`Comparison::report`] does the rest:
//!
//! | Module | Finds |
//! |---|---|
//! | `compare` | The commits, the files that differ, and hidden characters |
//! | `news` | Which of the following are new to the package as a whole |
//! | `powers` | Scripts, hooks, servers and allowed tools |
//! | `parts` | Skills, agents and the like, for the overview |
//! | `findings` | What a text tells an agent to do: `reading` cuts it into passages, and `rules` judges them |

mod compare;
pub mod content;
mod delivery;
pub mod diff;
mod file;
mod findings;
mod hosts;
mod mentions;
mod news;
mod parts;
mod powers;
mod quote;
mod reading;
mod report;
mod rules;
mod settings;

pub use self::compare::{Basis, Comparison, Detail, Side};
pub use self::delivery::{Delivery, Expansion, SymlinkBudget, Usage, referred_paths};
pub use self::parts::Contract;
pub use self::reading::sections as markdown_sections;
pub use self::report::{
    ContractChange, FileReport, FileStatus, InterfaceChange, ItemChange, Report,
};
