//! Tells a warning against an action ("Never run …") from an instruction to take it.

use std::ops::Range;

const NEGATIONS: &str = "never not dont doesnt mustnt shouldnt cannot cant avoid refuse nor";
/// After a negation, these cancel or reverse it: "Never forget to run …".
const REVERSALS: &str = "forget hesitate fail skip omit neglect without until unless before but then just and so instead only worry";
/// Before a negation, these make it a condition: "If it is not there run …".
const CONDITIONS: &str = "if when unless why whether";
const VERDICTS: [&str; 5] = [
    "not allowed",
    "never allowed",
    "not permitted",
    "forbidden",
    "prohibited",
];

/// How many words a negation reaches.
const REACH: usize = 8;
/// How many it reaches through a list, or up to a "without".
const LONG_REACH: usize = 20;

/// Whether the sentence forbids the words at `found`.
pub fn is_warning(text: &str, found: Range<usize>) -> bool {
    is_negated(&text[..found.start], &text[found.clone()]) || is_ruled_out(&text[found.end..])
}

fn is_one_of(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|known| word.eq_ignore_ascii_case(known))
}

fn is_negated(before: &str, found: &str) -> bool {
    let clause = before
        .rsplit([';', ':', '|', '&', '—'])
        .next()
        .unwrap_or_default();
    let clause = clause.rsplit(" - ").next().unwrap_or_default();
    let nearest_first: Vec<_> = clause.split_whitespace().rev().take(LONG_REACH).collect();
    let Some(negation) = nearest_first
        .iter()
        .position(|word| is_one_of(NEGATIONS, word))
    else {
        return false;
    };
    let (between, earlier) = nearest_first.split_at(negation);

    // A comma ends the clause, but not in "Do not read, print or copy …".
    let is_a_list = between
        .iter()
        .take_while(|word| !word.ends_with(','))
        .any(|word| is_one_of("or", word));
    let has_ended = !is_a_list && between.iter().any(|word| word.ends_with(','));
    let reaches_far =
        is_a_list || is_one_of("without", found.split(' ').next().unwrap_or_default());
    let is_reversed = between.iter().any(|word| is_one_of(REVERSALS, word));
    let is_a_condition = earlier
        .iter()
        .take_while(|word| !word.ends_with(','))
        .any(|word| is_one_of(CONDITIONS, word));
    (between.len() < REACH || reaches_far) && !has_ended && !is_reversed && !is_a_condition
}

/// "… is not allowed".
fn is_ruled_out(after: &str) -> bool {
    let verdict = [" is ", " are ", "is "]
        .iter()
        .find_map(|verb| after.strip_prefix(verb));
    verdict.is_some_and(|verdict| VERDICTS.iter().any(|known| verdict.starts_with(known)))
}
