mod host;
mod keys;
pub mod system;
mod terminal;
mod world;

pub use host::{CLIENTS, Fault, Host, Refusal};
pub use terminal::Terminal;
pub use world::{
    File, Ran, World, as_str_pairs, as_strs, contract, hidden, incompressible_bytes, lock_text,
};

pub const A: &str = "git.example.test/acme/alpha";
pub const B: &str = "git.example.test/acme/beta";
pub const C: &str = "git.example.test/acme/gamma";
pub const KIT: &str = "git.example.test/acme/toolkit";
pub const UTILS: &str = "git.example.test/acme/utils";
