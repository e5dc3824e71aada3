use proptest::prelude::*;

use super::*;

/// Every `yes` is a reference on that line, and no `no` is.
const CONTRACT: &str = r#"---
name: sample
services: [a.b/c/yes, local]
subject: a.b/c/yes/subject
homepage: a.b/c/no
---

See `a.b/c/no`, and use "a.b/c/no" with care.
use "a.b/c/no" when in doubt

use "a.b/c/yes/alone" as alone  # why

<!--
use "a.b/c/no"
-->

```text
use "a.b/c/no"
```

### SERVICES

- `a.b/c/yes/ticks`: does things
- a.b/c/yes/under_score_name — plain
- uses `a.b/c/no` inside
- https://a.b/c/no
- name: unfenced
  pattern: a.b/c/yes/unfenced
  config:
    urls:
      - a.b/c/no

```yaml
- a.b/c/yes/scalar
- name: fenced
  pattern: a.b/c/yes/pattern
  with:
    worker:
      pattern: a.b/c/yes/nested
      with: {critic: a.b/c/yes/slot}
      config: {url: a.b/c/no}
```

### Notes

- a.b/c/no

```yaml
- a.b/c/no
- pattern: a.b/c/yes/anywhere
```

### Execution

```prose
# use "a.b/c/no"
use "a.b/c/yes/fenced"
let text = """
use "a.b/c/no"
call a.b/c/no
"""
let out = call a.b/c/yes/called
  note: "call a.b/c/no"
```
"#;

fn lines(text: &str) -> Vec<usize> {
    let found = scan("x.prose.md", text);
    assert_eq!((&found.errors, &found.warnings), (&vec![], &vec![]));
    assert!(
        found
            .uses
            .iter()
            .all(|found| found.reference.repo.as_str() == "a.b/c/yes"),
        "{:?}",
        found.uses
    );
    found.uses.iter().map(|found| found.line).collect()
}

#[test]
fn references_are_told_from_look_alikes_however_the_file_is_saved() {
    let expected: Vec<_> = (1..)
        .zip(CONTRACT.lines())
        .filter(|(_, line)| line.contains("/yes"))
        .map(|(line, _)| line)
        .collect();
    for ending in ["\n", "\r\n", "\r", " \n"] {
        assert_eq!(
            lines(&CONTRACT.replace('\n', ending)),
            expected,
            "{ending:?}"
        );
    }
}

#[test]
fn a_rule_in_the_body_is_no_front_matter() {
    assert_eq!(lines("# T\n\n---\n### Services\n- a.b/c/yes\n\n---\n"), [5]);
}

#[test]
fn faults_name_their_line() {
    let found = scan(
        "x",
        "```prose\nuse \"a.b/c/../d\"\nuse \"a.b/c/d\nuse \"alice/research\"\n```\n```yaml\npattern: a.b/c/d\n  x: : y\n```\n",
    );
    assert!(
        found.errors[0]
            .message
            .starts_with("x:2: Invalid reference")
    );
    assert!(found.errors[1].message.starts_with("x:3: Malformed `use`"));
    assert_eq!(found.registry, [(4, "alice/research".into())]);
    assert!(
        found.warnings[0]
            .message
            .starts_with("x:8: This YAML is invalid"),
        "{:?}",
        found.warnings
    );
}

#[test]
fn yaml_past_its_limits_is_refused() {
    let laughs: String = (1..12)
        .map(|n| {
            format!(
                "k{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(",")
            )
        })
        .collect();
    for yaml in [
        format!("k0: &a0 [x]\n{laughs}"),
        "[".repeat(5000) + &"]".repeat(5000),
        "- ".repeat(5000) + "x",
    ] {
        let found = scan("x", &format!("### Services\n```yaml\n{yaml}\n```\n"));
        assert!(
            found
                .errors
                .first()
                .is_some_and(|error| error.message.contains("exceeds a limit")),
            "{:?}",
            found.errors
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_shuffle_of_lines_is_scanned(picks in prop::collection::vec((0..CONTRACT.lines().count(), "[é>`\"\t ]{0,2}"), 0..30)) {
        let text: String = picks.iter().map(|(line, prefix)| format!("{prefix}{}\n", CONTRACT.lines().nth(*line).unwrap())).collect();
        for found in scan("x", &text).uses {
            prop_assert!(text.lines().nth(found.line - 1).is_some_and(|line| line.contains("a.b/c/")), "{:?}", found);
        }
    }
}

fn references(text: &str) -> Vec<String> {
    scan("a.prose.md", text)
        .uses
        .into_iter()
        .map(|found| found.reference.text)
        .collect()
}

#[test]
fn bindings_count_in_any_fence_that_has_a_pattern() {
    let instance = "```yaml\npair:\n  with: {worker: a.b/c/yes}\n  pattern: local\n  config: {url: a.b/c/no}\n```\n";
    let workflow = "```yaml\n- uses: download\n  with: {pattern: all, from: a.b/c/no}\n```\n";
    assert_eq!(references(&[instance, workflow].concat()), ["a.b/c/yes"]);
}

#[test]
fn a_text_that_is_read_in_pieces_has_the_same_references() {
    let filler = "a line of text that says nothing\n".repeat(markdown::PIECE_BYTES / 30);
    let text = format!(
        "### Services\n\n{filler}\n- a.b/c/yes\n\n```text\n{filler}use \"a.b/c/no\"\n```\n\n\
         <!--\n{filler}use \"a.b/c/no\"\n-->\n\n- a.b/c/last\n"
    );
    assert_eq!(references(&text), ["a.b/c/yes", "a.b/c/last"]);
}
