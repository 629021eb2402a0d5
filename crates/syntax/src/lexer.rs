//! Text to tokens. It never fails: what is not a token of SQL is left for the parser to refuse.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, or an identifier without quotes.
    Word,
    Backquoted,
    /// In single or double quotes, perhaps after the `r` of a raw string.
    String,
    Number,
    Symbol,
    /// A quote or a comment that is never closed. It runs to the end of the text.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

/// `>>` and `>>>` are not among them, since they also close nested types.
const LONG_SYMBOLS: [&str; 14] = ["<=>", "/*+", "<=", ">=", "<>", "!=", "==", "!<", "!>", "<<", "||", "|>", "::", "->"];

pub(crate) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    in_hint: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0, in_hint: false }
    }

    /// The kind and length of the token that starts `rest`. White space and comments have no kind.
    fn scan(&mut self, rest: &str, first: char) -> (Option<Kind>, usize) {
        let bytes = rest.as_bytes();
        let closed = |kind, length: Option<usize>| match length {
            Some(length) => (kind, length),
            None => (Some(Kind::Unclosed), rest.len()),
        };
        match bytes {
            _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            [b'-', b'-', ..] => (None, line_comment_length(bytes)),
            [b'/', b'*', after @ ..] if after.first() != Some(&b'+') => closed(None, block_comment_length(bytes)),
            [b'\'' | b'"', ..] => closed(Some(Kind::String), quoted_length(bytes, true)),
            [b'`', ..] => closed(Some(Kind::Backquoted), quoted_length(bytes, false)),
            [b'r' | b'R', quote @ (b'\'' | b'"'), body @ ..] => {
                closed(Some(Kind::String), body.iter().position(|byte| byte == quote).map(|length| length + 3))
            }
            [b'*', b'/', ..] if self.in_hint => {
                self.in_hint = false;
                (Some(Kind::Symbol), 2)
            }
            [b'=', b'>', ..] => (Some(Kind::Symbol), 2),
            _ => match number_length(rest) {
                Some(length) => (Some(Kind::Number), length),
                None if is_word_character(first) => {
                    let word = rest.split(|c| !is_word_character(c)).next().unwrap_or(rest);
                    let digits = word.bytes().all(|byte| byte.is_ascii_digit());
                    (Some(if digits { Kind::Number } else { Kind::Word }), word.len())
                }
                None => {
                    let long = LONG_SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
                    self.in_hint |= long == Some("/*+");
                    (Some(Kind::Symbol), long.map_or(first.len_utf8(), str::len))
                }
            },
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            let start = self.position;
            let rest = &self.text[start..];
            let (kind, length) = self.scan(rest, rest.chars().next()?);
            self.position += length;
            if let Some(kind) = kind {
                return Some(Token { kind, start, end: self.position });
            }
        }
    }
}

fn is_word_character(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// A backslash at the end of a line continues the comment on the next.
fn line_comment_length(bytes: &[u8]) -> usize {
    let ends = |at: &usize| bytes[*at] == b'\r' || (bytes[*at] == b'\n' && bytes[*at - 1] != b'\\');
    (2..bytes.len()).find(ends).unwrap_or(bytes.len())
}

/// Comments nest, but a hint inside one opens nothing.
fn block_comment_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match bytes.get(at..)? {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', after @ ..] if after.first() != Some(&b'+') => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn quoted_length(bytes: &[u8], backslash_escapes: bool) -> Option<usize> {
    let quote = bytes[0];
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte == quote && bytes.get(at + 1) == Some(&quote) => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// `None` where a letter follows, as in `1st` and in the `.2a` of `t.2a`: identifiers may start with a digit.
fn number_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let digits_end = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let whole = digits_end(0);
    let mut end = if bytes.get(whole) == Some(&b'.') { digits_end(whole + 1) } else { whole };
    if whole == 0 && end <= 1 {
        return None;
    }
    match &bytes[end..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits_end(end + 2),
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits_end(end + 1),
        _ => {}
    }
    match &bytes[end..] {
        [b'b' | b'B', b'd' | b'D', ..] => end += 2,
        [b'd' | b'D' | b'f' | b'F', ..] => end += 1,
        [b'l' | b'L' | b's' | b'S' | b'y' | b'Y', ..] if end == whole => end += 1,
        _ => {}
    }
    (!text[end..].starts_with(is_word_character)).then_some(end)
}
