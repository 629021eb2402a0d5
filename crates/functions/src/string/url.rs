//! Takes URLs apart as `java.net.URI` does, and encodes text for forms.

use std::net::Ipv6Addr;

use arrow::array::ArrayRef;
use firesteel_common::DataType::String as Text;
use firesteel_common::{Result, error};
use percent_encoding::percent_decode_str;

use super::output::map_parts;
use super::regex::JavaRegex;
use super::{resolve_text, row};
use crate::kernel::Compiled;
use crate::{Fails, Function, Inputs};

/// What each part may hold besides letters, digits, `_-!.~'()*`, escapes and characters beyond ASCII.
const IN_USER: &[u8] = b";:&=+$,";
const IN_AUTHORITY: &[u8] = b";:&=+$,@";
const IN_PATH: &[u8] = b";:&=+$,@/";
const IN_QUERY: &[u8] = b";:&=+$,@/?[]";

pub(super) fn functions() -> Vec<Function> {
    let parser = |name| Function::scalar(name, 2..=3, resolve_text);
    vec![
        parser("parse_url").kernel(|inputs| parse_url(inputs, true)).doc(
            "url, part[, key]",
            "The HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO, or the value of a key in the QUERY.",
        ),
        parser("try_parse_url")
            .kernel(|inputs| parse_url(inputs, false))
            .doc("url, part[, key]", "As `parse_url`, but NULL for an invalid URL."),
        row("url_encode", [Text], Text, |inputs| {
            inputs.map_text(|(text,): (&str,), out| {
                out.extend(url::form_urlencoded::byte_serialize(text.as_bytes()));
                Ok(Some(()))
            })
        })
        .fails(Fails::Never)
        .doc("str", "The string in the form encoding of URLs."),
        row("url_decode", [Text], Text, |inputs| {
            let invalid =
                |text| error!("CANNOT_DECODE_URL", "'{text}' has a % that is not before two hexadecimal digits.");
            inputs.map(|(text,): (&str,)| decode(text).map(Some).ok_or_else(|| invalid(text)))
        })
        .doc("str", "The string that form-encoded text stands for."),
        row("try_url_decode", [Text], Text, |inputs| inputs.map(|(text,)| Ok(decode(text))))
            .fails(Fails::Never)
            .doc("str", "As `url_decode`, but NULL for a bad escape."),
    ]
}

fn has_valid_escapes(text: &str) -> bool {
    let is_escape =
        |at: usize| text.as_bytes().get(at + 1..at + 3).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
    memchr::memchr_iter(b'%', text.as_bytes()).all(is_escape)
}

fn decode(text: &str) -> Option<String> {
    has_valid_escapes(text).then(|| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned())
}

fn parse_url(inputs: &Inputs<'_>, can_fail: bool) -> Result<ArrayRef> {
    let part_of = |url, part| match Url::parse(url) {
        Some(parsed) => Ok(parsed.part(part)),
        None if can_fail => {
            inputs.fail(|| error!("INVALID_URL", "'{url}' is not a URL. try_parse_url gives NULL instead."))
        }
        None => Ok(None),
    };
    if inputs.count() == 2 {
        return map_parts(inputs, |(url, part)| part_of(url, part));
    }
    // Spark reads the key as a regular expression.
    let mut keys = Compiled::new(inputs, |key: &str| JavaRegex::new(&format!("(&|^){key}=([^&]*)")));
    map_parts(inputs, |(url, part, key): (&str, &str, &str)| {
        let query = if part == "QUERY" { part_of(url, part)? } else { None };
        match query {
            Some(query) if key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) => {
                Ok(query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')))
            }
            Some(query) => Ok(keys.get(key)?.matches(query, 2).next().transpose()?.and_then(|found| found.group(2))),
            None => Ok(None),
        }
    })
}

#[derive(Default)]
struct Url<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    /// The path and the query. A URL such as `mailto:a@b` has none.
    file: Option<&'a str>,
    fragment: Option<&'a str>,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (mut rest, fragment) = split(text, b'#');
        let mut url = Self { fragment, ..Self::default() };
        holds_only(fragment.unwrap_or_default(), IN_QUERY)?;
        if let Some(end) =
            memchr::memchr3(b':', b'/', b'?', rest.as_bytes()).filter(|end| rest[*end..].starts_with(':'))
        {
            let scheme = &rest[..end];
            let valid = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
            (valid && scheme.starts_with(char::is_alphabetic)).then_some(())?;
            (url.scheme, rest) = (Some(scheme), &rest[end + 1..]);
            if !rest.starts_with('/') {
                return holds_only(rest, IN_QUERY).filter(|()| !rest.is_empty()).map(|()| url);
            }
        }
        if let Some(after) = rest.strip_prefix("//") {
            (!after.is_empty() || fragment.is_some()).then_some(())?;
            let authority;
            (authority, rest) = after.split_at(memchr::memchr2(b'/', b'?', after.as_bytes()).unwrap_or(after.len()));
            holds_only(authority, IN_AUTHORITY).or_else(|| server(authority).map(drop))?;
            url.authority = Some(authority).filter(|authority| !authority.is_empty());
        }
        let (path, query) = split(rest, b'?');
        holds_only(path, IN_PATH).and(holds_only(query.unwrap_or_default(), IN_QUERY))?;
        Some(Self { file: Some(rest), ..url })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "HOST" => Some(server(self.authority?)?.1),
            "PATH" => Some(split(self.file?, b'?').0),
            "QUERY" => split(self.file?, b'?').1,
            "REF" => self.fragment,
            "PROTOCOL" => self.scheme,
            "FILE" => self.file,
            "AUTHORITY" => self.authority,
            "USERINFO" => server(self.authority?)?.0,
            _ => None,
        }
    }
}

fn split(text: &str, separator: u8) -> (&str, Option<&str>) {
    memchr::memchr(separator, text.as_bytes()).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn holds_only(part: &str, punctuation: &[u8]) -> Option<()> {
    const PLAIN: [bool; 256] = {
        let (mut plain, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            plain[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
            byte += 1;
        }
        plain
    };
    if part.bytes().all(|byte| PLAIN[usize::from(byte)] || punctuation.iter().rev().any(|other| *other == byte)) {
        return Some(());
    }
    let allowed = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' | '!' | '.' | '~' | '\'' | '(' | ')' | '*' | '%' => true,
        _ if c.is_ascii() => punctuation.contains(&(c as u8)),
        _ => !c.is_whitespace() && !c.is_control(),
    };
    (part.chars().all(allowed) && has_valid_escapes(part)).then_some(())
}

/// The user and the host, if the authority is `[user@]host[:port]` with a valid host.
fn server(authority: &str) -> Option<(Option<&str>, &str)> {
    let (user, rest) = match split(authority, b'@') {
        (user, Some(rest)) => (Some(user), rest),
        _ => (None, authority),
    };
    holds_only(user.unwrap_or_default(), IN_USER)?;
    let end = if rest.starts_with('[') { rest.find(']')? + 1 } else { split(rest, b':').0.len() };
    let (host, port) = rest.split_at(end);
    let port = if port.is_empty() { port } else { port.strip_prefix(':')? };
    let valid_port = port.is_empty() || port.bytes().all(|byte| byte.is_ascii_digit()) && port.parse::<i32>().is_ok();
    (valid_port && is_host(host)).then_some((user, host))
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return split(address, b'%').0.parse::<Ipv6Addr>().is_ok();
    }
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_label = |label: &[u8]| {
        let inner_dashes = !matches!(label, [] | [b'-', ..] | [.., b'-']);
        inner_dashes && label.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
    };
    let last = name.bytes().rposition(|byte| byte == b'.').map(|dot| &name[dot + 1..]);
    let is_name = last.is_none_or(|last| last.starts_with(char::is_alphabetic));
    let is_address = || host.split('.').map(|byte| byte.parse::<u8>().is_ok()).eq([true; 4]);
    name.as_bytes().split(|byte| *byte == b'.').all(is_label) && (is_name || is_address())
}
