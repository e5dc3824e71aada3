//! The terminal UI.

use std::time::Duration;

use crate::{
    engine::Session,
    error::{Error, Result},
    model::{Goal, Plan},
    project::Applied,
    review::Row,
};

#[derive(Default)]
pub struct Start {
    pub goal: Option<Goal>,
    pub force: bool,
    pub min_age: Option<Duration>,
}

pub struct Written {
    pub plan: Plan,
    pub rows: Vec<Row>,
    pub applied: Applied,
}

pub enum Exit {
    Closed,
    Discarded,
    Failed(Vec<Error>),
    Written(Box<Written>),
}

pub fn run(_session: Session, _start: Start) -> Result<Exit> {
    Err(Error::new("The review screen is not built yet").hint("Pass --yes."))
}
