//! YAML within limits, as a tree that knows its lines.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::Spanned;

pub const MAX_DEPTH: usize = 48;
pub const MAX_ALIASES: usize = 1_000;
/// What all aliases of a document may expand to, in parser events.
const MAX_EXPANSION: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// The text may be good YAML, but it is past a limit.
    pub past_limit: bool,
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_aliases = MAX_ALIASES;
    // Any number of the aliases may be of one anchor.
    budget.enforce_alias_anchor_ratio = false;
    budget.max_nodes = 1_000_000;
    budget.max_events = 2_000_000;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_EXPANSION;
    // A snippet would repeat the line, and a line may hold a token.
    options.with_snippet = false;
    // A short commit id such as `12e4567` reads as a float past the largest.
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::PassThrough;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.to_string();
        Invalid {
            line: error.location().map_or(1, |at| at.line().max(1) as usize),
            past_limit: ["budget", "limit"]
                .iter()
                .any(|word| message.to_lowercase().contains(word)),
            message,
        }
    })
}

pub type Node = Spanned<Value>;

pub fn line_of<T>(node: &Spanned<T>) -> usize {
    node.referenced.line() as usize
}

/// Any YAML value. Only strings keep their text.
#[derive(Debug, Clone, Default)]
pub enum Value {
    #[default]
    Other,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! other {
    ($($method:ident($($kind:ty)?))*) => {$(
        fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<Value, E> {
            Ok(Value::Other)
        }
    )*};
}

impl<'de> de::Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    other! { visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_bytes(&[u8]) }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_of_aliases_is_the_documented_one() {
        let with_aliases =
            |count| parse::<Node>(&format!("- &one [a]\n{}", "- *one\n".repeat(count)));
        assert!(with_aliases(MAX_ALIASES).is_ok());
        assert!(with_aliases(MAX_ALIASES + 1).unwrap_err().past_limit);
    }
}
