//! What the command says on standard error. Each message is one line.

use std::fmt::Display;

pub fn report(message: impl Display) {
    // One write keeps the lines of several ranks apart.
    let line = format!("restride: {}\n", format!("{message:#}").replace(char::is_control, " "));
    eprint!("{line}");
}

pub fn warn(warning: Option<impl Display>) {
    if let Some(warning) = warning {
        report(format_args!("warning: {warning}"));
    }
}
