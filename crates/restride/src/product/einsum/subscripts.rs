//! Reads subscripts such as `"...ij,jk->...ik"`, and matches them with shapes.

use std::fmt::{self, Display};

use winnow::Parser;
use winnow::ascii::multispace0;
use winnow::combinator::{alt, opt, preceded, repeat, separated, terminated};
use winnow::error::EmptyError;
use winnow::token::one_of;

use crate::error::{Result, Tuple, error};
use crate::layout::{MAX_AXES, PerAxis, check_size};

const MAX_OPERANDS: usize = 1024;
const MAX_BYTES: usize = 1 << 17;
const LETTERS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The place of a letter in [`LETTERS`], or after those, of an axis in the ellipsis, counted from its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(pub usize);

/// How many labels there can be.
pub(super) const LABELS: usize = LETTERS.len() + MAX_AXES;

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match LETTERS.get(self.0) {
            Some(&letter) => write!(f, "the subscript '{}'", char::from(letter)),
            None => write!(f, "axis -{} of the ellipsis", self.0 - LETTERS.len() + 1),
        }
    }
}

/// What becomes of the axes of an ellipsis that the result lacks.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum LeftOut {
    Refused,
    Summed,
}

/// A label for each axis of each operand and of the result.
pub(super) struct Network {
    pub operands: Vec<PerAxis<Label>>,
    pub result: PerAxis<Label>,
    /// By label. An axis has this extent, or 1 if it is broadcast.
    pub extents: [usize; LABELS],
}

/// Letters, and `None` for an ellipsis.
type Term = Vec<Option<Label>>;

fn term(text: &mut &str) -> Result<Term, EmptyError> {
    let letter = one_of(('A'..='Z', 'a'..='z'))
        .map(|letter| LETTERS.iter().position(|&own| char::from(own) == letter).map(Label));
    preceded(multispace0, repeat(0.., terminated(alt((letter, "...".value(None))), multispace0))).parse_next(text)
}

fn parse(text: &str) -> Result<(Vec<Term>, Option<Term>)> {
    if text.len() > MAX_BYTES {
        return Err(error!(Value, "the subscripts have {} bytes; the limit is {MAX_BYTES}", text.len()));
    }
    (separated(1.., term, ','), opt(preceded("->", term))).parse(text).map_err(|failure| {
        let (found, place) = (text[failure.offset()..].chars().next().unwrap_or(' '), failure.offset() + 1);
        let wanted = "the letters a to z and A to Z, '...', commas between operands and one '->'";
        error!(Value, "the subscripts have {found:?} as character {place}, but take only {wanted}")
    })
}

/// The labels of a term whose ellipsis stands for `extra` axes.
fn expanded(term: &Term, extra: usize, name: impl Display) -> Result<PerAxis<Label>> {
    if term.iter().filter(|token| token.is_none()).count() > 1 {
        return Err(error!(Value, "the subscripts of {name} have more than one ellipsis"));
    }
    let labels = |token: &Option<Label>| match *token {
        Some(Label(letter)) => letter..letter + 1,
        None => LETTERS.len()..LETTERS.len() + extra,
    };
    Ok(term.iter().flat_map(|token| labels(token).rev()).map(Label).collect())
}

impl Network {
    pub fn new(text: &str, shapes: &[PerAxis<usize>], left_out: LeftOut) -> Result<Self> {
        if shapes.len() > MAX_OPERANDS {
            return Err(error!(Value, "there are more than {MAX_OPERANDS} operands, which is the limit"));
        }
        let (terms, result) = parse(text)?;
        if terms.len() != shapes.len() {
            return Err(error!(
                Value,
                "the subscripts are for {} operands, but there are {}",
                terms.len(),
                shapes.len()
            ));
        }
        let mut network = Self { operands: Vec::new(), result: PerAxis::new(), extents: [1; LABELS] };
        let (mut uses, mut first_seen) = ([0; LABELS], [0; LABELS]);
        for (number, (term, shape)) in terms.iter().zip(shapes).enumerate() {
            check_size(shape, 1)?;
            let letters = term.iter().flatten().count();
            let labels = expanded(term, shape.len().saturating_sub(letters), format_args!("operand {number}"))?;
            if labels.len() != shape.len() {
                return Err(error!(Value, "operand {number} has shape {}, but {letters} subscripts", Tuple(shape)));
            }
            for (&label, &extent) in labels.iter().zip(shape) {
                let on_diagonal = labels.iter().zip(shape).find(|&(&other, &own)| other == label && own != extent);
                if let Some((_, other)) = on_diagonal {
                    return Err(error!(
                        Value,
                        "{label} is both {extent} and {other} in operand {number}, of shape {}",
                        Tuple(shape)
                    ));
                }
                match network.extents[label.0] {
                    1 => (network.extents[label.0], first_seen[label.0]) = (extent, number),
                    known if known == extent || extent == 1 => {}
                    known => {
                        let first = first_seen[label.0];
                        return Err(error!(
                            Value,
                            "{label} is {known} in operand {first}, but {extent} in operand {number}"
                        ));
                    }
                }
                uses[label.0] += 1;
            }
            network.operands.push(labels);
        }

        let extra = uses[LETTERS.len()..].iter().filter(|&&uses| uses > 0).count();
        let used_once = (0..LETTERS.len()).filter(|&letter| uses[letter] == 1).map(|letter| Some(Label(letter)));
        let term = result.unwrap_or_else(|| std::iter::once(None).chain(used_once).collect());
        if extra > 0 && !term.contains(&None) && left_out == LeftOut::Refused {
            return Err(error!(Value, "the operands' ellipsis stands for {extra} axes, but the result has none"));
        }
        network.result = expanded(&term, extra, "the result")?;
        for (place, label) in network.result.iter().enumerate() {
            if uses[label.0] == 0 {
                return Err(error!(Value, "the result has {label}, but no operand does"));
            } else if network.result[..place].contains(label) {
                return Err(error!(Value, "the result has {label} twice"));
            }
        }
        Ok(network)
    }
}
