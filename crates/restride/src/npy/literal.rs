//! The Python literals that `.npy` headers are written in, Python 2's `u'name'` and `3L` included.

use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, cut_err, delimited, fail, opt, preceded, repeat, separated, separated_pair, terminated};
use winnow::error::{ContextError, ErrMode};
use winnow::prelude::*;
use winnow::token::{any, none_of, one_of};

/// Records nest two brackets deep per level.
const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Literal<'a> {
    /// The bytes between the quotes, with escapes left as they are.
    Text(&'a [u8]),
    /// The digits, with any sign.
    Integer(&'a [u8]),
    Bool(bool),
    None,
    Tuple(Vec<Literal<'a>>),
    List(Vec<Literal<'a>>),
}

/// An entry of a dictionary.
pub(super) struct Entry<'a> {
    pub key: &'a [u8],
    pub value: Literal<'a>,
    /// The value as it was written.
    pub source: &'a [u8],
}

/// The entries of a dictionary with text keys, or the offset at which `header` stops being one.
pub(super) fn dictionary(header: &[u8]) -> Result<Vec<Entry<'_>>, usize> {
    let entry = separated_pair(spaced(text), b':', spaced(literal(0).with_taken()));
    let entry = entry.map(|(key, (value, source))| Entry { key, value, source });
    spaced(bracketed(b'{', entry, b'}')).parse(header).map_err(|error| error.offset())
}

/// The value that `source` spells, if it is one.
pub(super) fn value(source: &[u8]) -> Option<Literal<'_>> {
    literal(0).parse(source).ok()
}

trait Reader<'a, T>: Parser<&'a [u8], T, ErrMode<ContextError>> {}

impl<'a, T, P: Parser<&'a [u8], T, ErrMode<ContextError>>> Reader<'a, T> for P {}

fn literal<'a>(depth: usize) -> impl Reader<'a, Literal<'a>> {
    move |input: &mut &'a [u8]| {
        if depth > MAX_DEPTH {
            return cut_err(fail).parse_next(input);
        }
        alt((
            text.map(Literal::Text),
            terminated((opt(b'-'), digit1).take(), opt(one_of(b"Ll"))).map(Literal::Integer),
            "True".map(|_| Literal::Bool(true)),
            "False".map(|_| Literal::Bool(false)),
            "None".map(|_| Literal::None),
            bracketed(b'(', spaced(literal(depth + 1)), b')').map(Literal::Tuple),
            bracketed(b'[', spaced(literal(depth + 1)), b']').map(Literal::List),
        ))
        .parse_next(input)
    }
}

fn text<'a>(input: &mut &'a [u8]) -> ModalResult<&'a [u8]> {
    let quote = preceded(opt(one_of(b"ub")), one_of(b"'\"")).parse_next(input)?;
    let character = alt((preceded(b'\\', any), none_of([quote, b'\\', b'\n'])));
    cut_err(terminated(repeat::<_, _, (), _, _>(0.., character).take(), quote)).parse_next(input)
}

/// Items between commas. Nothing is tried twice after the opening bracket, so the time is linear.
fn bracketed<'a, T>(open: u8, item: impl Reader<'a, T>, close: u8) -> impl Reader<'a, Vec<T>> {
    preceded(open, cut_err(terminated(separated(0.., item, b','), (spaced(opt(b',')), close))))
}

fn spaced<'a, T>(inner: impl Reader<'a, T>) -> impl Reader<'a, T> {
    delimited(multispace0, inner, multispace0)
}
