//! Finds references in the YAML of a contract: its front matter, its services and its patterns.

use super::Scanner;
use crate::formats::openprose::source::reference::Reference;
use crate::text::yaml;
use crate::text::yaml::{Node, Value};
use crate::util::error::{Error, Warning};

/// Where a YAML value is, which decides whether a string there names a contract.
#[derive(Clone, Copy, PartialEq)]
pub enum YamlContext {
    FrontMatter,
    /// The list of services, or one of its items.
    Services,
    /// Anywhere below `with:`.
    Slot,
    /// Any other YAML with a `pattern:`, where `with:` counts too.
    BesidePattern,
    /// Only `pattern:` counts here.
    Elsewhere,
}

impl YamlContext {
    /// A quick test that spares most YAML from being parsed.
    fn may_have_references(self, source: &str) -> bool {
        let keys: &[&str] = match self {
            Self::FrontMatter => &["services", "use", "subject"],
            Self::Elsewhere | Self::BesidePattern => &["pattern"],
            Self::Services | Self::Slot => return true,
        };
        let source = source.to_lowercase();
        keys.iter().any(|key| source.contains(key))
    }

    /// The context of the value of a map entry. `None` if nothing in that value names a contract.
    fn below(self, key: &str, value: &Value) -> Option<Self> {
        match (self, key) {
            (_, "config") => None,
            (Self::FrontMatter, "services" | "use" | "subject") | (Self::Services, "services") => {
                Some(Self::Services)
            }
            (Self::FrontMatter, _) => None,
            (_, "pattern") if value.as_text().is_some() => Some(Self::Slot),
            (Self::Services | Self::BesidePattern, "with") | (Self::Slot, _) => Some(Self::Slot),
            (Self::BesidePattern, _) => Some(Self::BesidePattern),
            _ => Some(Self::Elsewhere),
        }
    }
}

impl Scanner<'_> {
    /// `first_line` is where the YAML starts in the file.
    pub(super) fn yaml(&mut self, source: &str, first_line: usize, context: YamlContext) {
        if !context.may_have_references(source) {
            return;
        }
        match yaml::parse::<Node>(source) {
            Ok(node) if context == YamlContext::Elsewhere && has_pattern(&node) => {
                self.yaml_value(&node, first_line, YamlContext::BesidePattern);
            }
            Ok(node) => self.yaml_value(&node, first_line, context),
            Err(invalid) => self.invalid_yaml(source, first_line, &invalid),
        }
    }

    /// Invalid YAML is common in examples, so it is reported only if it seems to hold a reference.
    fn invalid_yaml(&mut self, source: &str, first_line: usize, invalid: &yaml::Invalid) {
        let line = first_line + invalid.line - 1;
        let cause = &invalid.message;
        if invalid.past_limit {
            let error = Error::new(format!("This YAML exceeds a limit: {cause}")).hint(format!(
                "The limits are {} levels of nesting and {} aliases.",
                yaml::MAX_DEPTH,
                yaml::MAX_ALIASES
            ));
            self.found.errors.push(error.at(self.file, line));
            return;
        }
        let mut words = source.split(|c: char| c.is_whitespace() || "\"'`[],{}".contains(c));
        if words.any(|word| matches!(Reference::parse(word), Ok(Some(_)))) {
            let message = format!("This YAML is invalid, so its references are ignored: {cause}");
            let warning = Warning::new(message)
                .hint("Fix it. Tabs and unquoted colons are the usual causes.");
            self.found.warnings.push(warning.at(self.file, line));
        }
    }

    fn yaml_value(&mut self, node: &Node, first_line: usize, context: YamlContext) {
        match &node.value {
            Value::Text(text) if matches!(context, YamlContext::Services | YamlContext::Slot) => {
                let name = text.split_whitespace().next().unwrap_or_default();
                let line = first_line + yaml::line_of(node).saturating_sub(1);
                self.add_name(name.trim_matches('`'), line);
            }
            Value::List(items) => {
                for item in items {
                    self.yaml_value(item, first_line, context);
                }
            }
            Value::Map(entries) => {
                for (key, value) in entries {
                    if let Some(inner) = context.below(&lowercase(key), &value.value) {
                        self.yaml_value(value, first_line, inner);
                    }
                }
            }
            Value::Text(_) | Value::Other => {}
        }
    }
}

/// Whether the node has a `pattern:` key, other than as an argument.
fn has_pattern(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.iter().any(has_pattern),
        Value::Map(entries) => entries.iter().any(|(key, value)| match &*lowercase(key) {
            "with" | "config" => false,
            "pattern" => value.value.as_text().is_some(),
            _ => has_pattern(value),
        }),
        Value::Text(_) | Value::Other => false,
    }
}

fn lowercase(key: &Node) -> String {
    key.value.as_text().unwrap_or_default().to_lowercase()
}
