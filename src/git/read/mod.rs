//! Reading commits, trees and blobs from a local repository.

pub mod attributes;
pub mod changes;
pub mod folders;
pub mod history;
pub mod message;
pub mod objects;
pub mod partial;
pub mod tree_change;
