//! The grammar of one tag. Letter case and spaces matter only in the names of parameters.

use std::collections::BTreeMap;

use super::tag::{Level, Spacing, Tag};

const MAX_DEPTH: usize = 32;

/// The error is the cause alone; the caller says which tag it is about.
type Parsed<T> = Result<T, String>;

/// A tag as it was written.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub tag: Tag,
    /// Its stride is `auto`, and is still to be filled in.
    pub auto: bool,
    pub optional: bool,
}

pub(super) fn parse(text: &str, params: &BTreeMap<String, i64>) -> Parsed<Written> {
    let mut parser = Parser { rest: text.trim(), params, auto: false };
    let tag = parser.tag()?;
    let optional = parser.eat("?");
    match parser.rest.trim_start() {
        "" => Ok(Written { tag, auto: parser.auto, optional }),
        rest => Err(parser.why_not(tag, rest)),
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
    params: &'a BTreeMap<String, i64>,
    auto: bool,
}

impl Parser<'_> {
    fn tag(&mut self) -> Parsed<Tag> {
        if self.rest.is_empty() || self.rest == "?" {
            return Err("it is empty".to_owned());
        } else if self.eat("sep") {
            return Ok(Tag::Separate);
        } else if self.eat("vec") {
            return Ok(Tag::Vector);
        }
        let tag = if self.eat("stride:") {
            Tag::Stride(self.stride()?)
        } else if self.eat("c") {
            Tag::Nested(Level::Inside, self.option()?)
        } else if self.eat("f") {
            Tag::Nested(Level::Outside, self.option()?)
        } else if self.eat("n") {
            let level = self.signed().ok_or("N needs a whole number for its level, as in N0")?;
            let level = Level::Numbered(level?);
            self.eat(":");
            Tag::Nested(level, if self.eat("stride:") { Spacing::Stride(self.stride()?) } else { self.option()? })
        } else if ["(pad", "(block", "pad", "block"].iter().any(|word| self.sees(word)) {
            return Err("pad and block follow c, f or a level, as in c(pad=8)".to_owned());
        } else {
            return Err(UNKNOWN.to_owned());
        };
        if self.eat("->") && self.signed() != Some(Ok(0)) {
            return Err("the only target is ->0; image targets are not supported".to_owned());
        }
        Ok(tag)
    }

    /// Explains the text that is left over after `tag`.
    fn why_not(&self, tag: Tag, rest: &str) -> String {
        let is_numbered = matches!(tag, Tag::Nested(Level::Numbered(_), _));
        let adds = ["(pad", "(block", "stride:", ":stride:"].iter().any(|word| self.sees(word));
        match tag {
            Tag::Separate | Tag::Vector if adds || self.sees("->") => format!("{tag} takes no option or target"),
            Tag::Nested(Level::Inside | Level::Outside, Spacing::Tight) if adds => {
                "a stride stands alone or follows a level, as in N0:stride:2".to_owned()
            }
            _ if adds => "a tag takes only one of pad, block and stride".to_owned(),
            _ if is_numbered && ["c", "f", "sep", "vec"].iter().any(|word| self.sees(word)) => {
                "c, f, sep and vec take no level".to_owned()
            }
            Tag::Separate | Tag::Vector | Tag::Nested(Level::Inside | Level::Outside, Spacing::Tight) => {
                UNKNOWN.to_owned()
            }
            _ => self.unexpected(rest),
        }
    }

    fn unexpected(&self, rest: &str) -> String {
        match rest.chars().next() {
            Some('.') => "numbers must be whole".to_owned(),
            Some('/' | '%' | '^') => "an expression has only +, - and *".to_owned(),
            Some(_) => format!("unexpected {:?}", super::shortened(rest)),
            None => {
                "it ends where a number, a parameter or a closing bracket should be (a tag holds no comma)".to_owned()
            }
        }
    }

    fn option(&mut self) -> Parsed<Spacing> {
        let (name, spacing): (_, fn(usize) -> Spacing) = if self.eat("(pad=") {
            ("pad", Spacing::Pad)
        } else if self.eat("(block=") {
            ("block", Spacing::Block)
        } else if self.sees("(") {
            return Err("the options are (pad=N) and (block=N)".to_owned());
        } else {
            return Ok(Spacing::Tight);
        };
        match self.bracketed(0)? {
            value @ ..1 => Err(format!("{name} must be at least 1, not {value}")),
            value => Ok(spacing(fit(value)? as usize)),
        }
    }

    fn stride(&mut self) -> Parsed<isize> {
        let mut ahead = *self;
        if ahead.eat("auto") && (ahead.rest.is_empty() || ahead.sees("?") || ahead.sees("->")) {
            *self = Self { auto: true, ..ahead };
            return Ok(0);
        }
        fit(self.sum(0)?)
    }

    fn sum(&mut self, depth: usize) -> Parsed<i128> {
        let mut sum = self.product(depth)?;
        while !self.sees("->") {
            let add = match () {
                () if self.eat("+") => i128::checked_add,
                () if self.eat("-") => i128::checked_sub,
                () => break,
            };
            sum = add(sum, self.product(depth)?).ok_or(OVERFLOW)?;
        }
        Ok(sum)
    }

    fn product(&mut self, depth: usize) -> Parsed<i128> {
        let mut product = self.factor(depth)?;
        while self.eat("*") {
            product = product.checked_mul(self.factor(depth)?).ok_or(OVERFLOW)?;
        }
        Ok(product)
    }

    fn factor(&mut self, depth: usize) -> Parsed<i128> {
        let mut sign = 1;
        while let Some(next) = self.sign() {
            sign *= next;
        }
        let value = if let Some(number) = self.digits() {
            number?
        } else if self.eat("(") {
            self.bracketed(depth + 1)?
        } else {
            self.parameter()?
        };
        Ok(value.checked_mul(sign).ok_or(OVERFLOW)?)
    }

    /// An expression, and the bracket that closes it.
    fn bracketed(&mut self, depth: usize) -> Parsed<i128> {
        if depth > MAX_DEPTH {
            return Err(format!("brackets are nested deeper than {MAX_DEPTH}"));
        }
        let value = self.sum(depth)?;
        if self.eat(")") { Ok(value) } else { Err(self.unexpected(self.rest.trim_start())) }
    }

    fn parameter(&mut self) -> Parsed<i128> {
        let text = self.rest.trim_start();
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        if name.is_empty() {
            return Err(self.unexpected(text));
        }
        self.rest = rest;
        let value = self.params.get(name).ok_or_else(|| format!("unknown parameter {:?}", super::shortened(name)))?;
        Ok(i128::from(*value))
    }

    fn signed(&mut self) -> Option<Parsed<i64>> {
        let sign = self.sign().unwrap_or(1);
        Some(self.digits()?.and_then(|number| (sign * number).try_into().map_err(|_| OVERFLOW.to_owned())))
    }

    fn sign(&mut self) -> Option<i128> {
        if self.eat("-") { Some(-1) } else { self.eat("+").then_some(1) }
    }

    fn digits(&mut self) -> Option<Parsed<i128>> {
        let len = self.rest.find(|c: char| !c.is_ascii_digit() && !c.is_whitespace()).unwrap_or(self.rest.len());
        let digits: String = self.rest[..len].split_whitespace().collect();
        (!digits.is_empty()).then(|| {
            self.rest = &self.rest[len..];
            digits.parse().map_err(|_| OVERFLOW.to_owned())
        })
    }

    /// Passes over `word` if it comes next.
    fn eat(&mut self, word: &str) -> bool {
        let after = word.chars().try_fold(self.rest, |rest, wanted| {
            rest.trim_start().strip_prefix(|found: char| found.eq_ignore_ascii_case(&wanted))
        });
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn sees(&self, word: &str) -> bool {
        { *self }.eat(word)
    }
}

const UNKNOWN: &str = "unknown tag; the tags are c, f, N<level>, stride:<number>, sep and vec, with commas between";
const OVERFLOW: &str = "a number overflows";

fn fit(value: i128) -> Parsed<isize> {
    value.try_into().map_err(|_| OVERFLOW.to_owned())
}
