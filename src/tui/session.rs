//! How the TUI is opened, and how it ends.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::{Changes, Examined};
use crate::install::{Applied, Overrides};
use crate::model::Request;
use crate::util::error::Error;

#[derive(Default)]
pub struct Start {
    pub opening: Opening,
    pub overrides: Overrides,
    pub min_age: Option<Duration>,
}

#[derive(Default, Clone)]
pub enum Opening {
    #[default]
    Tree,
    /// Plan this, and exit once it is written or discarded.
    Command(Request),
    /// Show these changes, each under its title. There is nothing to decide.
    Changes(Vec<TitledChanges>),
}

#[derive(Clone)]
pub struct TitledChanges {
    pub title: String,
    pub changes: Changes,
}

pub enum Exit {
    Closed,
    Discarded,
    Failed(Vec<Error>),
    Written(Arc<Examined>, Applied),
}
