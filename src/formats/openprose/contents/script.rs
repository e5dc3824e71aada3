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

impl Token {
    fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Word(text) if text == word)
    }

    /// Whether an expression can start after this token.
    fn precedes_expression(&self) -> bool {
        matches!(self, Self::Word(word) if word.ends_with(['=', ':', '>']) || word == "return")
    }
}

/// The statements of `script`, each with its line counted from 0. Comments and strings are skipped.
pub fn statements(script: &str) -> Vec<(usize, Statement)> {
    let mut found = Vec::new();
    let mut in_long_string = false;
    for (line, text) in script.lines().enumerate() {
        let may_matter = text.contains("use") || text.contains("call") || text.contains("\"\"\"");
        if !may_matter {
            continue;
        }
        let tokens = tokens(text, &mut in_long_string);
        if let Some(statement) = use_statement(&tokens) {
            found.push((line, statement));
        }
        for name in called_names(&tokens) {
            found.push((line, Statement::Call(name.to_owned())));
        }
    }
    found
}

fn use_statement(tokens: &[Token]) -> Option<Statement> {
    let [keyword, Token::Text { text, closed }, rest @ ..] = tokens else {
        return None;
    };
    if !keyword.is_word("use") {
        return None;
    }
    let has_alias = matches!(rest, [keyword, Token::Word(_)] if keyword.is_word("as"));
    if *closed && (rest.is_empty() || has_alias) {
        Some(Statement::Use(text.clone()))
    } else {
        Some(Statement::LooseUse(text.clone()))
    }
}

fn called_names(tokens: &[Token]) -> Vec<&str> {
    let mut names = Vec::new();
    for (at, pair) in tokens.windows(2).enumerate() {
        let starts_an_expression = at == 0 || tokens[at - 1].precedes_expression();
        if starts_an_expression && pair[0].is_word("call") {
            let (Token::Word(callee) | Token::Text { text: callee, .. }) = &pair[1];
            let name = callee.split('(').next().unwrap_or_default();
            names.push(name.trim_end_matches([':', ',']).trim_matches('`'));
        }
    }
    names
}

/// Splits one line. `in_long_string` carries an open `"""` string from line to line.
fn tokens(mut rest: &str, in_long_string: &mut bool) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        if *in_long_string {
            let Some((_, after)) = rest.split_once("\"\"\"") else {
                return tokens;
            };
            rest = after;
            *in_long_string = false;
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
            rest = after;
            *in_long_string = true;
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
            let length = match rest.find(|c: char| c == '=' || c == '"' || c.is_whitespace()) {
                // An `=` belongs to the word that it ends.
                Some(at) if rest[at..].starts_with('=') => at + 1,
                Some(at) => at,
                None => rest.len(),
            };
            let (word, after) = rest.split_at(length);
            tokens.push(Token::Word(word.to_owned()));
            rest = after;
        }
    }
}
