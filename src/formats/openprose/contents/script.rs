//! The two ProseScript statements that name other contracts: `use` and `call`.

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

#[derive(Debug, PartialEq, Eq)]
pub enum Statement {
    Use(String),
    /// A `use` with no closing quote, or with words after it.
    LooseUse(String),
    Call(String),
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text { text: String, closed: bool },
}

/// The statements of `script`, each with its line counted from 0. Comments and strings hold none.
pub fn statements(script: &str) -> Vec<(usize, Statement)> {
    let mut found = Vec::new();
    let mut in_long_string = false;
    for (line, text) in script.lines().enumerate() {
        if !["use", "call", "\"\"\""]
            .iter()
            .any(|word| text.contains(word))
        {
            continue;
        }
        let tokens = tokens(text, &mut in_long_string);
        let is = |token: &Token, word: &str| matches!(token, Token::Word(text) if text == word);
        if let [keyword, Token::Text { text, closed }, rest @ ..] = &tokens[..]
            && is(keyword, "use")
        {
            let alone = *closed
                && (rest.is_empty() || matches!(rest, [alias, Token::Word(_)] if is(alias, "as")));
            found.push((
                line,
                if alone {
                    Statement::Use
                } else {
                    Statement::LooseUse
                }(text.clone()),
            ));
        }
        for (at, pair) in tokens.windows(2).enumerate() {
            let starts = at == 0
                || matches!(&tokens[at - 1], Token::Word(before) if before.ends_with(['=', ':', '>']) || before == "return");
            let (Token::Word(name) | Token::Text { text: name, .. }) = &pair[1];
            if starts && is(&pair[0], "call") {
                let name = name.split('(').next().unwrap_or_default();
                found.push((
                    line,
                    Statement::Call(
                        name.trim_end_matches([':', ','])
                            .trim_matches('`')
                            .to_owned(),
                    ),
                ));
            }
        }
    }
    found
}

fn tokens(mut rest: &str, in_long_string: &mut bool) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        if *in_long_string {
            let Some((_, after)) = rest.split_once("\"\"\"") else {
                return tokens;
            };
            (rest, *in_long_string) = (after, false);
            tokens.push(Token::Text {
                text: String::new(),
                closed: true,
            });
        }
        rest = rest.trim_start();
        if rest.is_empty() || rest.starts_with('#') {
            return tokens;
        }
        if let Some(after) = rest.strip_prefix("\"\"\"") {
            (rest, *in_long_string) = (after, true);
        } else if let Some(inside) = rest.strip_prefix(QUOTES) {
            let closers = if rest.starts_with(['\'', '‘', '’']) {
                ['\'', '’']
            } else {
                ['"', '”']
            };
            let close = inside
                .match_indices(closers)
                .find(|(at, _)| !inside[..*at].ends_with('\\'));
            let (end, quote) = close.unwrap_or((inside.len(), ""));
            tokens.push(Token::Text {
                text: inside[..end].to_owned(),
                closed: close.is_some(),
            });
            rest = &inside[end + quote.len()..];
        } else {
            let ends = |(at, c): (usize, char)| {
                (c == '=')
                    .then_some(at + 1)
                    .or((c.is_whitespace() || c == '"').then_some(at))
            };
            let (word, after) =
                rest.split_at(rest.char_indices().find_map(ends).unwrap_or(rest.len()));
            tokens.push(Token::Word(word.to_owned()));
            rest = after;
        }
    }
}
