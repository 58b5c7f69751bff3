//! One step of a reduction: an operation on two runs of elements, written so that it vectorises.

use std::marker::PhantomData;

use super::Op;
use crate::dtype::DType;
use crate::isa::Isa;

pub(super) trait Step: Send + Sync {
    /// # Safety
    /// `count` elements are readable at `left` and at `right`, and writable at `to`, which overlaps neither or is `left`.
    unsafe fn run(&self, left: *const u8, right: *const u8, to: *mut u8, count: usize);
}

/// Any bytes are a value of `T`.
struct Elementwise<I, T, F>(I, F, PhantomData<fn(T)>);

fn elementwise<T: 'static>(isa: impl Isa, join: impl Fn(T, T) -> T + Send + Sync + 'static) -> Box<dyn Step> {
    Box::new(Elementwise(isa, join, PhantomData))
}

impl<I: Isa, T, F: Fn(T, T) -> T + Send + Sync> Step for Elementwise<I, T, F> {
    unsafe fn run(&self, left: *const u8, right: *const u8, to: *mut u8, count: usize) {
        self.0.enable(
            #[inline(always)]
            move || {
                let (left, right, to) = (left.cast::<T>(), right.cast::<T>(), to.cast::<T>());
                for at in 0..count {
                    // SAFETY: the caller's promise.
                    unsafe {
                        to.add(at)
                            .write_unaligned(self.1(left.add(at).read_unaligned(), right.add(at).read_unaligned()))
                    }
                }
            },
        );
    }
}

/// Which NaN comes out of a sum depends on the processor, and on the order in which a compiler gave it the operands.
macro_rules! one_nan {
    ($real:ty, $value:expr) => {{
        let value: $real = $value;
        if value.is_nan() { <$real>::NAN } else { value }
    }};
}

/// `op` takes `dtype`, which is not a 16-bit float.
pub(super) fn step(isa: impl Isa, op: Op, dtype: DType) -> Box<dyn Step> {
    macro_rules! on_integers {
        ($integer:ty) => {
            match op {
                Op::Sum => elementwise(isa, <$integer>::wrapping_add),
                Op::Product => elementwise(isa, <$integer>::wrapping_mul),
                Op::Min => elementwise(isa, <$integer>::min),
                Op::Max => elementwise(isa, <$integer>::max),
                Op::And => elementwise::<$integer>(isa, |a, b| a & b),
                Op::Or => elementwise::<$integer>(isa, |a, b| a | b),
                Op::Xor => elementwise::<$integer>(isa, |a, b| a ^ b),
            }
        };
    }
    macro_rules! on_reals {
        ($real:ty) => {
            match op {
                Op::Sum => elementwise::<$real>(isa, |a, b| one_nan!($real, a + b)),
                Op::Product => elementwise::<$real>(isa, |a, b| one_nan!($real, a * b)),
                Op::Min => elementwise::<$real>(isa, |a, b| if a.is_nan() | (a <= b) { a } else { b }),
                _ => elementwise::<$real>(isa, |a, b| if a.is_nan() | (a >= b) { a } else { b }),
            }
        };
    }
    macro_rules! on_complex {
        ($real:ty) => {
            match op {
                Op::Sum => {
                    elementwise::<[$real; 2]>(isa, |[a, b], [c, d]| [one_nan!($real, a + c), one_nan!($real, b + d)])
                }
                _ => elementwise::<[$real; 2]>(isa, |[a, b], [c, d]| {
                    [one_nan!($real, a * c - b * d), one_nan!($real, a * d + b * c)]
                }),
            }
        };
    }
    match dtype {
        DType::Bool => match op {
            Op::Sum | Op::Max | Op::Or => elementwise::<u8>(isa, |a, b| u8::from(a | b != 0)),
            Op::Product | Op::Min | Op::And => elementwise::<u8>(isa, |a, b| u8::from((a != 0) & (b != 0))),
            Op::Xor => elementwise::<u8>(isa, |a, b| u8::from((a != 0) ^ (b != 0))),
        },
        DType::I8 => on_integers!(i8),
        DType::I16 => on_integers!(i16),
        DType::I32 => on_integers!(i32),
        DType::I64 => on_integers!(i64),
        DType::U8 => on_integers!(u8),
        DType::U16 => on_integers!(u16),
        DType::U32 => on_integers!(u32),
        DType::U64 => on_integers!(u64),
        DType::F16 | DType::BF16 | DType::F32 => on_reals!(f32),
        DType::F64 => on_reals!(f64),
        DType::Complex64 => on_complex!(f32),
        DType::Complex128 => on_complex!(f64),
    }
}
