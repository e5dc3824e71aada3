//! The settings in a file: all of a JSON or YAML file, or the front matter of any other.

use serde_json::Value;

use crate::text::front_matter::FrontMatter;
use crate::text::yaml;
use crate::util::disk::MAX_FILE_BYTES;
use crate::util::repo_path;

/// `None` for a JSON or YAML file that is invalid or too large.
pub fn parse(name: &str, text: &str) -> Option<Value> {
    match &*repo_path::extension(name) {
        "json" | "yml" | "yaml" if text.len() as u64 > MAX_FILE_BYTES => None,
        "json" => serde_json::from_str(text).ok(),
        "yml" | "yaml" => yaml::parse(text).ok(),
        _ => Some(FrontMatter::find(text).map_or(Value::Null, |found| found.fields())),
    }
}

/// Whether there is nothing in it but empty lists and maps.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => matches!(text.as_str(), "" | "{}" | "[]"),
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(entries) => entries.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A string as it is, and the items of a list with `separator` between them.
pub fn as_text(value: &Value, separator: &str) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items
            .iter()
            .map(|item| as_text(item, separator))
            .collect::<Vec<_>>()
            .join(separator),
        other => other.to_string(),
    }
}

/// The first line that contains `word`, counted from 1.
pub fn line_of(text: &str, word: &str) -> Option<usize> {
    if word.is_empty() {
        return None;
    }
    let at = text.find(word)?;
    Some(text[..at].matches('\n').count() + 1)
}
