//! What a commit says of itself beyond its subject.

use super::objects::{Objects, object_id};
use crate::model::CommitId;
use crate::text;
use crate::util::error::Result;

/// A longer message is cut.
const MOST_BYTES: usize = 64 << 10;

pub struct CommitDetails {
    pub body: String,
    pub first_parent: Option<CommitId>,
}

impl Objects {
    pub fn details(&self, id: &CommitId) -> Result<CommitDetails> {
        let commit = self
            .0
            .find_commit(object_id(id)?)
            .map_err(crate::git::damaged)?;
        let message = commit.message_raw_sloppy();
        let message = text::decode(&message[..message.len().min(MOST_BYTES)]);
        let body = message
            .trim()
            .split_once('\n')
            .map_or("", |(_, body)| body.trim_matches('\n'));
        let first_parent = commit
            .parent_ids()
            .next()
            .map(|parent| CommitId::from_digest(parent.as_bytes()));
        Ok(CommitDetails {
            body: body.to_owned(),
            first_parent,
        })
    }
}
