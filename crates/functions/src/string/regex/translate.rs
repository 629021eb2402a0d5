//! Rewrites a Java regular expression for the `regex` and `fancy-regex` crates.
//!
//! The dialects look alike but differ: in Java `\d`, `\w`, `\s` and `(?i)` know only ASCII, `.` and `$` know five line
//! ends, and `--` or `[:alpha:]` in a class is plain text. So flags are applied here, and every literal is escaped.

use firesteel_common::{Error, Result, error};

pub(super) const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END_CLASS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const MAX_DEPTH: usize = 100;

/// The names in `\p{..}` that Java gives its own meaning: in ASCII, and under `(?U)` or with `Is` in front.
const PROPERTIES: &[(&str, &str, &str)] = &[
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("ASCII", r"\x00-\x7F", r"\x00-\x7F"),
    ("Alpha", "a-zA-Z", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\p{Nd}"),
    ("Alnum", "a-zA-Z0-9", r"\p{Alphabetic}\p{Nd}"),
    ("Punct", r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E", r"\p{P}"),
    ("Graph", r"\x21-\x7E", r"[^\p{White_Space}\p{Cc}\p{Cn}]"),
    ("Print", r"\x20-\x7E", r"[^\p{White_Space}\p{Cc}\p{Cn}]\p{Zs}"),
    ("Blank", r"\x20\t", r"\p{Zs}\t"),
    ("Cntrl", r"\x00-\x1F\x7F", r"\p{Cc}"),
    ("XDigit", "0-9a-fA-F", r"\p{Nd}\p{Hex_Digit}"),
    ("Space", r"\x20\t-\r", r"\p{White_Space}"),
    ("javaLowerCase", r"\p{Lowercase}", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}", r"\p{Uppercase}"),
    ("javaLetter", r"\p{L}", r"\p{L}"),
    ("javaDigit", r"\p{Nd}", r"\p{Nd}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}", r"\p{L}\p{Nd}"),
];

/// The text that a translation is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchors {
    /// It is not empty and has no line end, so `^` and `$` are its ends.
    SingleLine,
    MultiLine,
}

#[derive(Default)]
pub(super) struct Translation {
    pub text: String,
    /// Whether it looks around, refers back or is possessive.
    pub backtracks: bool,
    /// Whether [`Anchors`] makes a difference.
    pub has_line_anchors: bool,
    pub groups: Vec<Option<String>>,
}

pub(super) fn translate(pattern: &str, anchors: Anchors) -> Result<Translation> {
    let unquoted = unquote(pattern);
    let mut translator =
        Translator { pattern, rest: &unquoted, anchors, flags: Flags::default(), out: Translation::default() };
    translator.alternatives(0)?;
    if !translator.rest.is_empty() {
        return Err(translator.invalid("a `)` closes nothing"));
    }
    Ok(translator.out)
}

fn escaped(character: char) -> String {
    if character.is_ascii_alphanumeric() { character.into() } else { format!(r"\x{{{:X}}}", u32::from(character)) }
}

/// Spells out the text between `\Q` and `\E` as escapes.
fn unquote(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let mut characters = after.chars();
        rest = match characters.next() {
            Some('Q') => {
                let (quoted, after) = characters.as_str().split_once(r"\E").unwrap_or((characters.as_str(), ""));
                out.extend(quoted.chars().map(|c| format!(r"\x{{{:X}}}", u32::from(c))));
                after
            }
            other => {
                out.extend(['\\'].into_iter().chain(other));
                characters.as_str()
            }
        };
    }
    out + rest
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    unicode_classes: bool,
    multi_line: bool,
    dot_all: bool,
    unix_lines: bool,
    comments: bool,
}

/// What a character or an escape stands for.
enum Atom {
    Character(char),
    /// A class in square brackets.
    Class(String),
}

struct Translator<'a> {
    pattern: &'a str,
    rest: &'a str,
    anchors: Anchors,
    flags: Flags,
    out: Translation,
}

impl<'a> Translator<'a> {
    fn invalid(&self, cause: &str) -> Error {
        error!("INVALID_PARAMETER_VALUE.PATTERN", "'{}' is not a valid regular expression: {cause}.", self.pattern)
    }

    fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let before;
        (before, self.rest) =
            self.rest.split_once(end).ok_or_else(|| self.invalid(&format!("a `{end}` is missing")))?;
        Ok(before)
    }

    /// The next character that is not a comment or its white space.
    fn peek(&mut self) -> Option<char> {
        while self.flags.comments && self.rest.starts_with([' ', '\t', '\n', '\x0b', '\x0c', '\r', '#']) {
            if self.take() == Some('#') {
                self.rest = self.rest.trim_start_matches(|c| !LINE_ENDS.contains(&c));
            }
        }
        self.rest.chars().next()
    }

    /// Translates up to a `)` or the end.
    fn alternatives(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(error!("LIMIT_EXCEEDED", "A regular expression may nest {MAX_DEPTH} levels deep."));
        }
        while let Some(next) = self.peek().filter(|next| *next != ')') {
            self.take();
            match next {
                '|' => self.out.text.push('|'),
                '*' | '+' | '?' | '{' => return Err(self.invalid(&format!("`{next}` has nothing to repeat"))),
                '(' => self.group(depth)?,
                other => {
                    let term = self.term(other, depth)?;
                    self.out.text.push_str(&term);
                    self.quantifier()?;
                }
            }
        }
        Ok(())
    }

    fn quantifier(&mut self) -> Result<()> {
        let Some(symbol @ ('*' | '+' | '?' | '{')) = self.peek() else { return Ok(()) };
        self.take();
        self.out.text.push(symbol);
        if symbol == '{' {
            let counts = self.until('}')?;
            let (least, most) = counts.split_once(',').filter(|(_, most)| !most.is_empty()).unwrap_or_else(|| {
                let only = counts.strip_suffix(',').unwrap_or(counts);
                (only, only)
            });
            if !matches!((least.parse::<u32>(), most.parse::<u32>()), (Ok(least), Ok(most)) if least <= most) {
                return Err(self.invalid(&format!("{{{counts}}} is not a number of repeats")));
            }
            self.out.text.extend([counts, "}"]);
        }
        if let Some(manner @ ('?' | '+')) = self.peek() {
            self.take();
            self.out.text.push(manner);
            self.out.backtracks |= manner == '+';
        }
        Ok(())
    }

    fn group(&mut self, depth: usize) -> Result<()> {
        let outer = self.flags;
        if let Some(kind) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind)) {
            self.out.backtracks = true;
            self.out.text.extend(["(", kind]);
        } else if self.eat("?<") {
            let name = self.until('>')?;
            let valid =
                name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.bytes().all(|b| b.is_ascii_alphanumeric());
            if !valid || self.out.groups.contains(&Some(name.to_owned())) {
                return Err(self.invalid("a group's name must be new, and made of letters and digits"));
            }
            self.out.groups.push(Some(name.to_owned()));
            self.out.text.push('(');
        } else if self.eat("?") {
            if self.read_flags()? == ')' {
                return Ok(());
            }
            self.out.text.push_str("(?:");
        } else {
            self.out.groups.push(None);
            self.out.text.push('(');
        }
        self.alternatives(depth + 1)?;
        self.until(')')?;
        self.flags = outer;
        self.out.text.push(')');
        self.quantifier()
    }

    /// Reads flags such as `i-s`, and gives the `:` or `)` that ends them.
    fn read_flags(&mut self) -> Result<char> {
        let mut on = true;
        loop {
            match self.take() {
                Some(end @ (':' | ')')) => return Ok(end),
                Some('-') if on => on = false,
                Some('i') => self.flags.ignore_case = on,
                Some('u') => self.flags.unicode_case = on,
                Some('U') => (self.flags.unicode_classes, self.flags.unicode_case) = (on, on),
                Some('m') => self.flags.multi_line = on,
                Some('s') => self.flags.dot_all = on,
                Some('d') => self.flags.unix_lines = on,
                Some('x') => self.flags.comments = on,
                _ => return Err(self.invalid("`(?` is not before a known flag")),
            }
        }
    }

    /// Anything but a group that a quantifier can follow.
    fn term(&mut self, first: char, depth: usize) -> Result<String> {
        let atom = match first {
            '.' if self.flags.dot_all => return Ok("(?s:.)".to_owned()),
            '.' => return Ok(format!("[^{}]", self.line_ends())),
            '^' if !self.flags.multi_line => return Ok(r"\A".to_owned()),
            '^' | '$' => return Ok(self.line_anchor(first, self.flags.multi_line)),
            '[' => Atom::Class(self.class(depth + 1)?),
            '\\' => match self.assertion()? {
                Some(assertion) => return Ok(assertion),
                None => self.escape()?,
            },
            other => Atom::Character(other),
        };
        let text = match atom {
            Atom::Class(class) => class,
            Atom::Character(c) if self.flags.ignore_case && c.is_ascii_alphabetic() => {
                format!("[{}]", self.range(c, c))
            }
            Atom::Character(c) => escaped(c),
        };
        Ok(if self.flags.ignore_case && self.flags.unicode_case { format!("(?i:{text})") } else { text })
    }

    fn line_ends(&self) -> &'static str {
        if self.flags.unix_lines { r"\n" } else { LINE_END_CLASS }
    }

    fn line_anchor(&mut self, anchor: char, every_line: bool) -> String {
        self.out.has_line_anchors = true;
        if self.anchors == Anchors::SingleLine {
            return if anchor == '^' { r"\A" } else { r"\z" }.to_owned();
        }
        self.out.backtracks = true;
        let ends = self.line_ends();
        let (pair, not_within_pair) = if self.flags.unix_lines { ("", "") } else { (r"\r\n|", r"(?!(?<=\r)\n)") };
        match anchor {
            '^' => format!(r"(?:(?<![^{ends}])(?!\z){not_within_pair})"),
            _ if every_line => format!(r"(?:(?![^{ends}]){not_within_pair})"),
            _ => format!(r"(?:(?=(?:{pair}[{ends}])?\z){not_within_pair})"),
        }
    }

    /// The escapes that cannot be in a class. The backslash has been read.
    fn assertion(&mut self) -> Result<Option<String>> {
        let before = self.rest;
        let group = match self.take() {
            Some('G' | 'X') => return Err(Error::unsupported(r"\G and \X in a regular expression")),
            Some(same @ ('A' | 'z' | 'b' | 'B')) => return Ok(Some(format!(r"\{same}"))),
            Some('Z') => return Ok(Some(self.line_anchor('$', false))),
            Some('R') => return Ok(Some(format!(r"(?:\r\n|[\x0B\x0C{LINE_END_CLASS}])"))),
            Some('k') if self.eat("<") => {
                let name = Some(self.until('>')?.to_owned());
                1 + self
                    .out
                    .groups
                    .iter()
                    .position(|group| *group == name)
                    .ok_or_else(|| self.invalid("no such group"))?
            }
            Some('1'..='9') => {
                let digits = before.bytes().take_while(u8::is_ascii_digit).count();
                let known = |length: &usize| before[..*length].parse().is_ok_and(|n: usize| n <= self.out.groups.len());
                let length = (2..=digits).take_while(known).last().unwrap_or(1);
                self.rest = &before[length..];
                before[..length].parse()?
            }
            _ => {
                self.rest = before;
                return Ok(None);
            }
        };
        self.out.backtracks = true;
        Ok(Some(format!(r"(?{}:\{group})", if self.flags.ignore_case { "i" } else { "" })))
    }

    /// The escapes that stand for a character or a class. The backslash has been read.
    fn escape(&mut self) -> Result<Atom> {
        let letter = self.take().ok_or_else(|| self.invalid("it ends with a backslash"))?;
        let unicode = self.flags.unicode_classes;
        let members = match letter.to_ascii_lowercase() {
            'd' => if unicode { r"\d" } else { "0-9" }.to_owned(),
            'w' => if unicode { r"\w" } else { "a-zA-Z0-9_" }.to_owned(),
            's' => if unicode { r"\s" } else { r"\x20\t-\r" }.to_owned(),
            'h' => r"\t\p{Zs}\x{180E}".to_owned(),
            'v' => format!(r"\x0B\x0C{LINE_END_CLASS}"),
            'p' => self.property()?,
            _ => return self.escaped_character(letter).map(Atom::Character),
        };
        Ok(Atom::Class(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" })))
    }

    fn escaped_character(&mut self, letter: char) -> Result<char> {
        let code = match letter {
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.take().map(|control| u32::from(control) ^ 64),
            '0' => self.digits(8, 1, if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 }),
            'x' if self.eat("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'x' => self.digits(16, 2, 2),
            'u' => match self.digits(16, 4, 4) {
                Some(high @ 0xD800..0xDC00) if self.eat(r"\u") => {
                    self.digits(16, 4, 4).map(|low| 0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF))
                }
                unit => unit,
            },
            'N' => return Err(Error::unsupported(r"\N{name} in a regular expression")),
            _ => (!letter.is_ascii_alphanumeric()).then_some(letter.into()),
        };
        let code = code.ok_or_else(|| self.invalid(&format!(r"\{letter} is not a valid escape here")))?;
        char::from_u32(code).ok_or_else(|| Error::unsupported("half of a surrogate pair in a regular expression"))
    }

    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        u32::from_str_radix(digits, radix).ok().filter(|_| digits.len() >= least)
    }

    /// The members of the class that follows `\p`.
    fn property(&mut self) -> Result<String> {
        let written = if self.eat("{") { self.until('}')?.to_owned() } else { self.take().into_iter().collect() };
        let name = written.strip_prefix("Is").unwrap_or(&written);
        let name = match name {
            "Lower" | "Upper" if self.flags.ignore_case => "Alpha",
            "Lu" | "Ll" | "Lt" if self.flags.ignore_case => "LC",
            other => other,
        };
        if let Some((_, ascii, unicode)) = PROPERTIES.iter().find(|(own, ..)| *own == name) {
            return Ok(
                if self.flags.unicode_classes || written.starts_with("Is") { *unicode } else { *ascii }.to_owned()
            );
        }
        if ["In", "java", "blk=", "block="].iter().any(|prefix| written.starts_with(prefix)) {
            return Err(Error::unsupported(format_args!(r"\p{{{written}}} in a regular expression")));
        }
        let members = format!(r"\p{{{name}}}");
        let java_form = name.len() <= 2 || name.contains('=') || written.starts_with("Is");
        match java_form && regex::Regex::new(&members).is_ok() {
            true => Ok(members),
            false => Err(self.invalid(&format!("{written} is not a property"))),
        }
    }

    /// A class whose `[` has been read.
    fn class(&mut self, depth: usize) -> Result<String> {
        if depth > MAX_DEPTH {
            return Err(error!("LIMIT_EXCEEDED", "A regular expression may nest {MAX_DEPTH} levels deep."));
        }
        let mut out = String::from(if self.eat("^") { "[^" } else { "[" });
        let start = out.len();
        loop {
            let next = self.peek();
            if next == Some(']') && out.len() > start {
                self.take();
                return Ok(out.trim_end_matches("&&").to_owned() + "]");
            }
            if self.eat("[") {
                out.push_str(&self.class(depth + 1)?);
            } else if self.eat("&&") {
                out.push_str(if out.len() > start { "&&" } else { "" });
            } else {
                out.push_str(&self.class_member()?);
            }
        }
    }

    fn class_member(&mut self) -> Result<String> {
        let first = match self.class_atom()? {
            Atom::Class(class) => return Ok(class),
            Atom::Character(first) => first,
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") {
            return Ok(self.range(first, first));
        }
        match self.class_atom()? {
            Atom::Character(last) if first <= last => Ok(self.range(first, last)),
            _ => Err(self.invalid("a range in a class must run from one character up to another")),
        }
    }

    fn class_atom(&mut self) -> Result<Atom> {
        match self.take() {
            Some('\\') => self.escape(),
            Some(character) => Ok(Atom::Character(character)),
            None => Err(self.invalid("a `]` is missing")),
        }
    }

    /// The members of a class from `first` to `last`, with the other case of ASCII letters if case is ignored.
    fn range(&self, first: char, last: char) -> String {
        let mut members = format!("{}-{}", escaped(first), escaped(last));
        for (low, high) in [('a', 'z'), ('A', 'Z')].map(|(low, high)| (first.max(low), last.min(high))) {
            if self.flags.ignore_case && low <= high {
                let [low, high] = [low, high].map(|letter| char::from(letter as u8 ^ 32));
                members.extend([low, '-', high]);
            }
        }
        members
    }
}
