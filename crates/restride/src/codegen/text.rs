//! Indented source in a language with C's braces.

use std::fmt::Display;

#[derive(Default)]
pub(super) struct Text {
    text: String,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl Display) {
        self.text += &format!("{:1$}{line}\n", "", 4 * self.depth);
    }

    pub fn define(&mut self, kind: &str, name: &str, value: impl Display) {
        self.line(format_args!("const {kind} {name} = {value};"));
    }

    /// Begins a block after `head`, which may be empty.
    pub fn open(&mut self, head: impl Display) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn close_to(&mut self, depth: usize) {
        while self.depth > depth {
            self.depth -= 1;
            self.line("}");
        }
    }

    pub fn finish(mut self) -> String {
        self.close_to(0);
        self.text
    }
}

/// A function's `head` with its parameters, one to a line if they are long.
pub(super) fn parameter_list(head: &str, parameters: &[String]) -> String {
    let is_long = parameters.iter().map(String::len).sum::<usize>() > 80;
    let separator = if is_long { format!(",\n{:1$}", "", head.len() + 1) } else { ", ".to_owned() };
    format!("{head}({})", if parameters.is_empty() { "void".to_owned() } else { parameters.join(&separator) })
}

/// Whether `name` is one of the words of some source.
pub(super) fn mentions(source: &str, name: &str) -> bool {
    source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}
