//! The tag language: one tag per axis says where that axis lives.

#![forbid(unsafe_code)]

mod parse;
mod rules;
mod tag;

use std::collections::BTreeMap;
use std::fmt::Display;

pub(crate) use rules::{Placed, Quantity, arrange, nesting};
pub(crate) use tag::{Level, Spacing, Tag};

use super::PerAxis;
use crate::error::{Error, Result, Tuple, error};
use parse::{Written, parse};

const MAX_BYTES: usize = 4096;

/// The description of a [`Layout`](super::Layout), with the values that it refers to.
///
/// | Tag | The axis is |
/// |---|---|
/// | `c`, `f` | Inside, or outside, every earlier `c` or `f` axis |
/// | `N0`, `N1`, … | At that level; the lowest is fastest |
/// | `stride:8`, `N1:stride:8` | At that stride, in elements; `stride:auto` takes it from [`Self::strides`] |
/// | `c(pad=8)` | Padded, with all that is inside it, to a multiple of 8 |
/// | `c(block=8)` | Split into blocks of 8, whose elements go innermost |
/// | `vec` | Innermost, and stored as 4 if its extent is 3 |
/// | `sep` | Spread over separate buffers |
///
/// A tag that ends in `?` is dropped if there are more tags than axes. Numbers may be expressions in `+`, `-`, `*`,
/// brackets and [parameters](Self::param).
///
/// ```
/// use restride::{Layout, Tags};
/// let tags = Tags::named([("x", "c(pad=lanes)"), ("y", "c")]).names(["y", "x"]).param("lanes", 8);
/// assert_eq!(Layout::new(&[3, 5], tags)?, Layout::new(&[3, 5], "c,c(pad=8)")?);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Tags {
    entries: Entries,
    names: Option<Vec<String>>,
    params: BTreeMap<String, i64>,
    strides: Option<Vec<Option<isize>>>,
}

#[derive(Debug, Clone)]
enum Entries {
    Text(String),
    List(Vec<String>),
    Named(Vec<(String, String)>),
}

/// Tags with commas between.
impl From<&str> for Tags {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Tags with commas between.
impl From<&String> for Tags {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

/// Tags with commas between.
impl From<String> for Tags {
    fn from(text: String) -> Self {
        Self::of(Entries::Text(text))
    }
}

impl Tags {
    /// One tag for each axis, in order.
    pub fn list(tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Entries::List(tags.into_iter().map(Into::into).collect()))
    }

    /// The name and the tag of each axis, in any order. It needs [`Self::names`].
    pub fn named(tags: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self::of(Entries::Named(tags.into_iter().map(|(name, tag)| (name.into(), tag.into())).collect()))
    }

    /// Names the axes, in order.
    #[must_use]
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Gives a value to a name in the tags' expressions.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, value: i64) -> Self {
        self.params.insert(name.into(), value);
        self
    }

    /// Gives the stride of each axis, for `stride:auto`. Those of other axes are not used, and may be `None`.
    ///
    /// ```
    /// use restride::{Layout, Tags};
    /// let tags = Tags::list(["stride:auto", "c"]).strides([Some(8), None]);
    /// assert_eq!(Layout::new(&[3, 5], tags)?, Layout::strided(&[3, 5], &[8, 1])?);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[must_use]
    pub fn strides(self, strides: impl IntoIterator<Item = impl Into<Option<isize>>>) -> Self {
        Self { strides: Some(strides.into_iter().map(Into::into).collect()), ..self }
    }

    fn of(entries: Entries) -> Self {
        Self { entries, names: None, params: BTreeMap::new(), strides: None }
    }

    /// The tag of each axis of `shape`, which has a usual number of axes.
    pub(super) fn resolve(&self, shape: &[usize]) -> Result<PerAxis<Tag>> {
        let mut kept = Vec::new();
        for source in self.sources(shape)? {
            kept.push((parse(source.text, &self.params).map_err(|cause| source.refuse(cause))?, source));
        }
        let (given, mut surplus) = (kept.len(), kept.len().saturating_sub(shape.len()));
        kept.retain(|(written, _)| {
            let dropped = written.optional && surplus > 0;
            surplus -= usize::from(dropped);
            !dropped
        });
        if kept.len() != shape.len() {
            let optional =
                if kept.len() < given { format!(", of which {} optional", given - kept.len()) } else { String::new() };
            let (shape, axes) = (Tuple(shape), shape.len());
            return Err(error!(
                Value,
                "shape {shape} needs a tag for each of its {axes} axes, but got {given}{optional}"
            ));
        }
        if let Some(strides) = self.strides.as_ref().filter(|strides| strides.len() != shape.len()) {
            return Err(error!(Value, "shape {} needs {} strides, not {}", Tuple(shape), shape.len(), strides.len()));
        }
        let mut tags = PerAxis::new();
        for (axis, (Written { mut tag, auto, .. }, source)) in
            kept.iter().map(|(own, source)| (*own, source)).enumerate()
        {
            if let Some(stride) = tag.given_stride().filter(|_| auto) {
                let given = self.strides.as_ref().and_then(|strides| strides[axis]);
                *stride = given.ok_or_else(|| {
                    source.refuse(format_args!("auto needs strides, with one for axis {axis}; or give a number"))
                })?;
            }
            tags.push(tag);
        }
        check_together(&tags)
            .map_err(|(axis, other, cause)| kept[axis].1.refuse(format_args!("{cause} {}", kept[other].1)))?;
        Ok(tags)
    }

    /// The text of each tag, in the order of the axes.
    fn sources(&self, shape: &[usize]) -> Result<Vec<Source<'_>>> {
        let bytes = match &self.entries {
            Entries::Text(text) => text.len(),
            Entries::List(tags) => tags.iter().map(|tag| tag.len() + 1).sum::<usize>().saturating_sub(1),
            Entries::Named(tags) => tags.iter().map(|(_, tag)| tag.len() + 1).sum::<usize>().saturating_sub(1),
        };
        if bytes > MAX_BYTES {
            return Err(error!(Value, "the tags are {bytes} bytes long; the limit is {MAX_BYTES}"));
        }
        let names = self.checked_names(shape)?;
        let numbered = |(index, text)| Source { text, index, name: None };
        match &self.entries {
            Entries::Text(text) if shape.is_empty() && unlisted(text).is_empty() => Ok(Vec::new()),
            Entries::Text(text) => Ok(unlisted(text).split(',').map(unquoted).enumerate().map(numbered).collect()),
            Entries::List(tags) => Ok(tags.iter().map(String::as_str).enumerate().map(numbered).collect()),
            Entries::Named(tags) => {
                by_name(tags, names.ok_or_else(|| error!(Value, "tags given by name need the names of the axes"))?)
            }
        }
    }

    fn checked_names(&self, shape: &[usize]) -> Result<Option<&[String]>> {
        let Some(names) = &self.names else { return Ok(None) };
        if names.len() != shape.len() {
            return Err(error!(Value, "shape {} needs {} names, not {}", Tuple(shape), shape.len(), names.len()));
        }
        match names.iter().enumerate().find(|&(axis, name)| names[..axis].contains(name)) {
            Some((_, name)) => Err(error!(Value, "the axis name {:?} is repeated", shortened(name))),
            None => Ok(Some(names)),
        }
    }
}

/// The inside of a list or a tuple that was pasted as text, or else all of the text.
fn unlisted(text: &str) -> &str {
    let inside = between(text, &[('[', ']'), ('(', ')')]).map(|inside| inside.strip_suffix(',').unwrap_or(inside));
    inside.unwrap_or(text.trim())
}

fn unquoted(text: &str) -> &str {
    between(text, &[('\'', '\''), ('"', '"')]).unwrap_or(text)
}

fn between<'a>(text: &'a str, pairs: &[(char, char)]) -> Option<&'a str> {
    pairs.iter().find_map(|&(open, close)| Some(text.trim().strip_prefix(open)?.strip_suffix(close)?.trim()))
}

fn by_name<'a>(tags: &'a [(String, String)], names: &'a [String]) -> Result<Vec<Source<'a>>> {
    if let Some((name, _)) = tags.iter().find(|(name, _)| !names.contains(name)) {
        let known: Vec<String> = names.iter().map(|name| shortened(name)).collect();
        return Err(error!(Value, "unknown axis name {:?}; the names are {known:?}", shortened(name)));
    }
    let source = |(index, name): (usize, &'a String)| {
        let mut own = tags.iter().filter(|(tagged, _)| tagged == name);
        match (own.next(), own.next()) {
            (Some((_, text)), None) => Ok(Source { text, index, name: Some(name) }),
            (None, _) => Err(error!(Value, "the tag of axis {:?} is missing", shortened(name))),
            _ => Err(error!(Value, "the axis name {:?} is repeated among the tags", shortened(name))),
        }
    };
    names.iter().enumerate().map(source).collect()
}

/// Refuses tags that do not go together, with the offender, the one that it clashes with, and the words between them.
fn check_together(tags: &[Tag]) -> Result<(), (usize, usize, &'static str)> {
    let number = |axis: usize| match tags[axis] {
        Tag::Nested(Level::Numbered(number), _) => Some(number),
        _ => None,
    };
    let mut vectors = (0..tags.len()).filter(|&axis| tags[axis] == Tag::Vector);
    if let (Some(first), Some(second)) = (vectors.next(), vectors.next()) {
        return Err((second, first, "only one axis may be vec, and there is already"));
    }
    let mut placed = (0..tags.len()).filter(|&axis| matches!(tags[axis], Tag::Stride(_) | Tag::Nested(..)));
    if let Some(first) = placed.next()
        && let Some(other) = placed.find(|&axis| number(axis).is_some() != number(first).is_some())
    {
        return Err((other, first, "N levels do not mix with c, f or a bare stride, so it clashes with"));
    }
    for pair in nesting(tags).windows(2) {
        match number(pair[0]).zip(number(pair[1])).map(|(inner, outer)| inner.abs_diff(outer)) {
            Some(0) => return Err((pair[0].max(pair[1]), pair[0].min(pair[1]), "it repeats the level of")),
            Some(2..) => return Err((pair[1], pair[0], "there is a gap in the levels between it and")),
            _ => {}
        }
    }
    Ok(())
}

/// The text of a tag, and how to point at it.
struct Source<'a> {
    text: &'a str,
    index: usize,
    name: Option<&'a str>,
}

impl Source<'_> {
    fn refuse(&self, cause: impl Display) -> Error {
        error!(Value, "{self}: {cause}")
    }
}

impl Display for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = shortened(self.text.trim());
        match self.name {
            Some(name) => write!(f, "tag {text:?} of axis {:?}", shortened(name)),
            None => write!(f, "tag {text:?} at position {}", self.index),
        }
    }
}

/// Enough of a user's text to recognise it in a message.
fn shortened(text: &str) -> String {
    text.char_indices().nth(60).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
