//! `matmul` and its kin.

mod binary;
mod contraction;
mod operands;

pub use binary::{cross, dot, inner, kron, matmul, tensordot, vdot, vecdot};
pub use contraction::einsum;
