//! Removes unfinished checkpoints when Python exits.
//!
//! After Ctrl-C, `dist.run` does not wait for ranks that are still writing. On a network file system their file has a
//! hidden name, which would stay.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pyo3::prelude::*;

/// Each with the process that made it, since a forked child must leave its parent's alone.
static HIDDEN: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());

pub fn remove_at_exit(py: Python<'_>) -> PyResult<()> {
    restride::unstable::on_hidden_name(note);
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(remove_all, py)?,)).map(drop)
}

fn note(name: &Path) {
    // A forked child may inherit the lock held, so nothing waits for it.
    if let Ok(mut hidden) = HIDDEN.try_lock() {
        hidden.retain(|(_, name)| name.exists());
        hidden.push((std::process::id(), name.to_owned()));
    }
}

#[pyfunction]
fn remove_all() {
    for (process, name) in HIDDEN.try_lock().iter().flat_map(|hidden| hidden.iter()) {
        if *process == std::process::id() {
            _ = std::fs::remove_file(name);
        }
    }
}
