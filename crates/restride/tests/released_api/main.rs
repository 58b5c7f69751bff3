//! Uses every public item of the release, so it compiles only while programs written against that still do.
//!
//! Lines may be added when a release adds items. None is changed or removed.

#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes)]

/// Each line has its generic parameters in brackets, a function, and the type that the function must have.
macro_rules! signatures {
    ($([$($generics:tt)*] $function:expr => $type:ty;)*) => {
        $(const _: () = {
            fn _check<$($generics)*>() {
                let _: $type = $function;
            }
        };)*
    };
}

mod copies;
mod devices;
mod operations;
mod ranks;
mod types;
