//! Reading commits, trees and blobs from a local repository.

pub mod attributes;
pub mod changes;
pub mod commits;
pub mod entry;
pub mod folders;
pub mod history;
pub mod objects;
pub mod partial;
pub mod refs;
pub mod tree_change;
