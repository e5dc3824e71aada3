//! Whether the front matter of a deployed Markdown file says what that of its source does.

use serde_json::Value;

use crate::text::front_matter::FrontMatter;

/// What an instruction's `applyTo` is called for each agent.
const SCOPES: [&str; 4] = ["applyTo", "paths", "globs", "fileMatchPattern"];
/// The keys that apm renames in a command, each with its other name in a prompt.
const RENAMED: [(&str, &str); 2] = [
    ("allowed-tools", "allowedTools"),
    ("argument-hint", "argumentHint"),
];
/// The keys that apm keeps, for the files in each folder.
const KEPT: [(&str, &[&str]); 2] = [
    ("/commands/", &["description", "allowed-tools", "model"]),
    ("/agents/", &["tools"]),
];

pub struct MarkdownFile<'a> {
    front_matter: Option<FrontMatter<'a>>,
    fields: Value,
    pub body: &'a str,
}

impl<'a> MarkdownFile<'a> {
    pub fn of(text: &'a str) -> Self {
        // A blank line above the front matter can switch it off, so that must count as a
        // difference.
        let front_matter = FrontMatter::find(text).filter(|found| found.starts_the_file);
        let found = front_matter.as_ref();
        Self {
            fields: found.map(FrontMatter::fields).unwrap_or_default(),
            body: found
                .map_or(text, |found| found.body.unwrap_or_default())
                .trim(),
            front_matter,
        }
    }

    /// Empty if the field is missing.
    pub fn text(&self, key: &str) -> String {
        let text = self.front_matter.as_ref().and_then(|found| found.text(key));
        text.unwrap_or_default().trim().to_owned()
    }

    /// The name under which this source has what is deployed as `key`.
    fn own_key<'k>(&self, key: &'k str) -> &'k str {
        match RENAMED.iter().find(|(deployed, _)| *deployed == key) {
            Some((_, other)) if self.fields.get(key).is_none() => other,
            _ => key,
        }
    }

    /// The names of a prompt's inputs.
    fn inputs(&self) -> Vec<&str> {
        let input = &self.fields["input"];
        let items = input
            .as_array()
            .map_or(std::slice::from_ref(input), Vec::as_slice);
        let mut names = Vec::new();
        for item in items {
            names.extend(item.as_str().map(str::trim));
            let keys = item.as_object().into_iter().flatten();
            names.extend(keys.map(|(name, _)| name.as_str()));
        }
        names.retain(|name| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c))
        });
        names
    }

    /// What apm takes for a description where there is none.
    fn first_sentence(&self) -> &str {
        let lines = self.body.lines();
        let mut lines = lines.map(|line| line.trim().trim_start_matches('#').trim());
        let line = lines.find(|line| !line.is_empty()).unwrap_or_default();
        line.split('.').next().unwrap_or_default().trim()
    }
}

/// `path` is that of the deployed file.
pub fn has_the_fields_of(
    path: &str,
    deployed: &MarkdownFile<'_>,
    source: &MarkdownFile<'_>,
) -> bool {
    let has = |key: &&str| !deployed.fields[*key].is_null();
    let keeps_its_scope = patterns(&source.fields["applyTo"]).is_empty()
        || path.contains("/commands/")
        || SCOPES.iter().any(has);
    let kept = KEPT.iter().filter(|(folder, _)| path.contains(folder));
    let mut kept = kept.flat_map(|(_, keys)| *keys);
    let mut keys = deployed.fields.as_object().into_iter().flatten();
    keeps_its_scope
        && kept.all(|key| has(key) || source.fields[source.own_key(key)].is_null())
        && keys.all(|(key, _)| is_from_the_source(key, deployed, source))
}

fn is_from_the_source(key: &str, deployed: &MarkdownFile<'_>, source: &MarkdownFile<'_>) -> bool {
    let (value, text) = (&deployed.fields[key], deployed.text(key));
    let own_key = source.own_key(key);
    let own = source.fields.get(own_key);
    if own == Some(value) || (value.is_string() && own.is_some() && text == source.text(own_key)) {
        return true;
    }
    let scope = patterns(&source.fields["applyTo"]);
    let mut inputs = source.inputs();
    inputs.sort_unstable();
    let is_the_inputs = |mut names: Vec<&str>| {
        names.sort_unstable();
        names == inputs
    };
    match key {
        _ if SCOPES.contains(&key) => patterns(value) == scope,
        "trigger" if scope.is_empty() => text == "always_on",
        "trigger" => text == "glob",
        "inclusion" if scope.is_empty() => text == "always",
        "inclusion" => text == "fileMatch",
        "alwaysApply" => text == scope.is_empty().to_string(),
        "description" => source.text(key).is_empty() && text == source.first_sentence(),
        "arguments" => {
            let names = value.as_array().into_iter().flatten();
            is_the_inputs(
                names
                    .map(|name| name.as_str().unwrap_or_default())
                    .collect(),
            )
        }
        "argument-hint" if own.is_none() => {
            let names = text.split_whitespace();
            is_the_inputs(names.map(|name| name.trim_matches(['<', '>'])).collect())
        }
        _ => false,
    }
}

/// The globs of a list, or of a text that has commas between them.
fn patterns(value: &Value) -> Vec<String> {
    let text = match value {
        Value::Null => return Vec::new(),
        Value::Array(items) => return items.iter().flat_map(patterns).collect(),
        Value::String(text) => text.replace("\\,", ","),
        other => other.to_string(),
    };
    let mut depth = 0;
    let is_between_globs = |character| {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    };
    let globs = text.split(is_between_globs).map(str::trim);
    globs
        .filter(|glob| !glob.is_empty())
        .map(Into::into)
        .collect()
}
