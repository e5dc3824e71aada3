//! Parses YAML within limits, optionally into a tree with line numbers.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::granit_parser::ErrorKind as ScanErrorKind;
use serde_saphyr::{Error as ParseError, ExternalMessageSource, Spanned};

pub const MAX_DEPTH: usize = 48;
pub const MAX_ALIASES: usize = 1_000;
/// What all aliases of a document may expand to, in parser events.
const MAX_EXPANSION: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// The text may be valid YAML, but it exceeds a limit.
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
    // A short commit id such as `12e4567` parses as an infinite float.
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::PassThrough;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Invalid {
        line: error.location().map_or(1, |at| at.line().max(1) as usize),
        message: error.to_string(),
        past_limit: exceeds_a_limit(&error),
    })
}

fn exceeds_a_limit(error: &ParseError) -> bool {
    match error {
        ParseError::Budget { .. }
        | ParseError::AliasReplayCounterOverflow { .. }
        | ParseError::AliasReplayLimitExceeded { .. }
        | ParseError::AliasExpansionLimitExceeded { .. }
        | ParseError::AliasReplayStackDepthExceeded { .. } => true,
        ParseError::AliasError { error, .. } => exceeds_a_limit(error),
        ParseError::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(error) => matches!(
                error.kind(),
                ScanErrorKind::RecursionLimitExceeded
                    | ScanErrorKind::DirectiveByteLimitExceeded { .. }
                    | ScanErrorKind::TooManyReservedDirectiveParams { .. }
            ),
            _ => false,
        },
        _ => false,
    }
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

/// Implements the given visitor methods so that they return [`Value::Other`].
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

    other! {
        visit_unit() visit_none() visit_bool(bool) visit_bytes(&[u8])
        visit_i64(i64) visit_u64(u64) visit_f64(f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        Ok(Value::List(list))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Vec::new();
        while let Some(entry) = entries.next_entry()? {
            map.push(entry);
        }
        Ok(Value::Map(map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exceeded_limit_is_told_from_invalid_yaml() {
        let past_limit = |text: &str| parse::<Node>(text).unwrap_err().past_limit;
        for depth in [MAX_DEPTH + 1, 1000] {
            assert!(
                past_limit(&("[".repeat(depth) + &"]".repeat(depth))),
                "{depth}"
            );
        }
        let expanding = format!("- &a [{}]\n{}", "x,".repeat(1000), "- *a\n".repeat(200));
        assert!(past_limit(&expanding));
        assert!(!past_limit("a: b: c"));
    }

    #[test]
    fn the_limit_of_aliases_is_the_documented_one() {
        let with_aliases =
            |count| parse::<Node>(&format!("- &one [a]\n{}", "- *one\n".repeat(count)));
        assert!(with_aliases(MAX_ALIASES).is_ok());
        assert!(with_aliases(MAX_ALIASES + 1).unwrap_err().past_limit);
    }
}
