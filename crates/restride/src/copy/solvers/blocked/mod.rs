//! A copy in cache-sized blocks. It can do any nest, and several solvers use it, each with a strategy of its own.

mod plan;
mod strategies;

pub(super) use plan::Blocked;
pub(super) use strategies::*;
