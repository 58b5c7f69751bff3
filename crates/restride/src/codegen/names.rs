//! Which names a kernel may have.

use super::Target;
use crate::error::{Result, error};

const MAX_BYTES: usize = 255;

/// Keywords up to C23, and other names that compilers or the included headers define.
const TAKEN: &str = "alignas alignof asm auto bool break case char const constexpr continue default do double else enum \
    extern false float for goto if inline int long nullptr register restrict return short signed sizeof static \
    static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while \
    main linux unix NULL offsetof unreachable";

/// The same for OpenCL C, with the built-in functions that a copy is likely to be named after.
const TAKEN_IN_OPENCL: &str = "barrier complex constant generic global half imaginary kernel local pipe private quad \
    read_only read_write uchar uint ulong uniform ushort write_only event_t sampler_t vec_step printf cross dot length \
    max min mix normalize prefetch rotate select shuffle step CLK_LOCAL_MEM_FENCE";

/// The same for C++ and CUDA.
const TAKEN_IN_CUDA: &str = "and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield \
    compl concept const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable namespace new \
    noexcept not not_eq operator or or_eq private protected public reinterpret_cast requires static_cast template this \
    throw try typeid typename using virtual xor xor_eq blockDim blockIdx dim3 gridDim threadIdx warpSize std free malloc \
    memcpy memset printf";

/// Both have vectors of these, such as `float4`.
const VECTORS: &str = "char uchar short ushort int uint long ulong longlong ulonglong half float double";

pub(super) fn check(name: &str, target: Target) -> Result<()> {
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
    let is_among = |words: &str, name: &str| words.split(' ').any(|word| word == name);
    let is_vector = is_among(VECTORS, name.trim_end_matches(|last: char| last.is_ascii_digit()));
    let is_taken = match target {
        Target::C => false,
        Target::OpenCl => {
            is_vector || is_among(TAKEN_IN_OPENCL, name) || starts(&["get_", "as_", "convert_", "cl_", "CL_"])
        }
        Target::Cuda => is_vector || is_among(TAKEN_IN_CUDA, name),
    };
    if is_reserved || is_taken || is_among(TAKEN, name) {
        return Err(error!(Value, "the kernel name {name:?} is not a free identifier: the language reserves it"));
    }
    Ok(())
}
