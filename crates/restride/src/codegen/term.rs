//! Integer expressions for generated source, simplified as they are built.

use std::fmt::{self, Display};

use crate::layout::tags::Quantity;

/// A sum of products.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Term(Vec<Product>);

/// A number times factors, each of which is a name or is in brackets.
#[derive(Debug, Clone, PartialEq)]
struct Product(i128, Vec<String>);

impl Term {
    pub fn name(name: impl Into<String>) -> Self {
        Self(vec![Product(1, vec![name.into()])])
    }

    pub fn number(value: usize) -> Self {
        Self::constant(value as isize)
    }

    pub fn value(&self) -> Option<i128> {
        match &self.0[..] {
            [] => Some(0),
            [Product(value, factors)] if factors.is_empty() => Some(*value),
            _ => None,
        }
    }

    /// Whether a name for it would be no shorter.
    pub fn is_simple(&self) -> bool {
        self.value().is_some()
            || matches!(&self.0[..], [Product(1, factors)] if factors.len() == 1 && !factors[0].starts_with('('))
    }

    pub fn plus(&self, other: &Self) -> Self {
        let (numbers, mut products): (Vec<_>, Vec<_>) =
            self.0.iter().chain(&other.0).cloned().partition(|own| own.1.is_empty());
        let number = numbers.iter().map(|own| own.0).sum();
        products.extend((number != 0).then_some(Product(number, Vec::new())));
        Self(products)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Self::constant(-1)))
    }

    /// The quotient and the remainder, of a term that is not negative.
    pub fn divided(&self, by: usize) -> [Self; 2] {
        match self.value() {
            _ if by == 1 => [self.clone(), Self::number(0)],
            Some(value) => [value / by as i128, value % by as i128].map(|part| Self::constant(part as isize)),
            None => ['/', '%'].map(|sign| Self::name(format!("({} {sign} {by})", self.as_factor()))),
        }
    }

    pub fn mentions(&self, name: &str) -> bool {
        super::text::mentions(&self.to_string(), name)
    }

    /// What is added to `name`, if it is one of the terms.
    pub fn without(&self, name: &str) -> Option<Self> {
        let place = self.0.iter().position(|Product(number, factors)| *number == 1 && factors == &[name])?;
        Some(Self([&self.0[..place], &self.0[place + 1..]].concat()))
    }

    /// Whether its numbers show that it is.
    pub fn is_multiple_of(&self, divisor: usize) -> bool {
        self.0.iter().all(|product| product.0 % divisor as i128 == 0)
    }

    /// In brackets, unless it is a single number or factor.
    pub fn as_divisor(&self) -> String {
        if matches!(&self.0[..], [Product(1, factors)] if factors.len() == 1) || self.is_simple() {
            self.to_string()
        } else {
            format!("({self})")
        }
    }

    fn as_factor(&self) -> String {
        if self.0.len() > 1 { format!("({self})") } else { self.to_string() }
    }

    fn as_product(&self) -> Product {
        match &self.0[..] {
            [] => Product(0, Vec::new()),
            [only] => only.clone(),
            _ => Product(1, vec![self.as_factor()]),
        }
    }
}

impl Quantity for Term {
    fn constant(value: isize) -> Self {
        Self(Vec::from_iter((value != 0).then_some(Product(value as i128, Vec::new()))))
    }

    fn times(&self, other: &Self) -> Self {
        let (own, others) = (self.as_product(), other.as_product());
        match (self.value(), other.value()) {
            (Some(0), _) | (_, Some(0)) => Self::number(0),
            (Some(1), _) => other.clone(),
            (_, Some(1)) => self.clone(),
            // Only the running stride outside an empty array can be so large, and nothing uses it.
            _ => Self(vec![Product(own.0.saturating_mul(others.0), [own.1, others.1].concat())]),
        }
    }

    fn groups(&self, size: usize) -> Self {
        let [groups, _] = self.plus(&Self::number(size - 1)).divided(size);
        groups
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("0");
        }
        for (index, Product(number, factors)) in self.0.iter().enumerate() {
            f.write_str(match (index, *number < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            let shown = (number.abs() != 1 || factors.is_empty()).then(|| number.abs().to_string());
            f.write_str(&factors.iter().cloned().chain(shown).collect::<Vec<_>>().join(" * "))?;
        }
        Ok(())
    }
}
