//! Which names a kernel may have.

use crate::error::{Result, error};

const MAX_BYTES: usize = 255;

/// Keywords up to C23, and other names that compilers or the included headers define.
const TAKEN: &str = "alignas alignof asm auto bool break case char const constexpr continue default do double else enum \
    extern false float for goto if inline int long nullptr register restrict return short signed sizeof static \
    static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while \
    main linux unix NULL offsetof unreachable";

pub(super) fn check(name: &str) -> Result<()> {
    if name.len() > MAX_BYTES {
        return Err(error!(Value, "a kernel's name has at most {MAX_BYTES} bytes, not {}", name.len()));
    }
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_identifier {
        return Err(error!(
            Value,
            "the kernel name {name:?} is not an identifier: use ASCII letters, digits and _, with no digit first"
        ));
    }
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let is_reserved = name
        .strip_prefix('_')
        .is_some_and(|rest| rest.starts_with(|next: char| next == '_' || next.is_ascii_uppercase()))
        || (starts(&["int", "uint", "size", "ptrdiff", "wchar", "max_align", "nullptr"]) && ends(&["_t"]))
        || (starts(&["INT", "UINT", "SIZE", "PTRDIFF", "WCHAR", "WINT", "SIG_ATOMIC"])
            && ends(&["_MIN", "_MAX", "_C", "_WIDTH"]));
    if is_reserved || TAKEN.split(' ').any(|taken| taken == name) {
        return Err(error!(Value, "the kernel name {name:?} is not a free identifier: C reserves it"));
    }
    Ok(())
}
