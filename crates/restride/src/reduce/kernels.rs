//! One step of a fold: an operation on two runs of elements, written so that it vectorises.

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
struct Zip<I, T, F>(I, F, PhantomData<fn(T)>);

fn zip<T: 'static>(isa: impl Isa, join: impl Fn(T, T) -> T + Send + Sync + 'static) -> Box<dyn Step> {
    Box::new(Zip(isa, join, PhantomData))
}

impl<I: Isa, T, F: Fn(T, T) -> T + Send + Sync> Step for Zip<I, T, F> {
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
                Op::Sum => zip(isa, <$integer>::wrapping_add),
                Op::Product => zip(isa, <$integer>::wrapping_mul),
                Op::Min => zip(isa, <$integer>::min),
                Op::Max => zip(isa, <$integer>::max),
                Op::And => zip::<$integer>(isa, |a, b| a & b),
                Op::Or => zip::<$integer>(isa, |a, b| a | b),
                Op::Xor => zip::<$integer>(isa, |a, b| a ^ b),
            }
        };
    }
    macro_rules! on_reals {
        ($real:ty) => {
            match op {
                Op::Sum => zip::<$real>(isa, |a, b| one_nan!($real, a + b)),
                Op::Product => zip::<$real>(isa, |a, b| one_nan!($real, a * b)),
                Op::Min => zip::<$real>(isa, |a, b| if a.is_nan() | (a <= b) { a } else { b }),
                _ => zip::<$real>(isa, |a, b| if a.is_nan() | (a >= b) { a } else { b }),
            }
        };
    }
    macro_rules! on_complex {
        ($real:ty) => {
            match op {
                Op::Sum => zip::<[$real; 2]>(isa, |[a, b], [c, d]| [one_nan!($real, a + c), one_nan!($real, b + d)]),
                _ => zip::<[$real; 2]>(isa, |[a, b], [c, d]| {
                    [one_nan!($real, a * c - b * d), one_nan!($real, a * d + b * c)]
                }),
            }
        };
    }
    match dtype {
        DType::Bool => match op {
            Op::Sum | Op::Max | Op::Or => zip::<u8>(isa, |a, b| u8::from(a | b != 0)),
            Op::Product | Op::Min | Op::And => zip::<u8>(isa, |a, b| u8::from((a != 0) & (b != 0))),
            Op::Xor => zip::<u8>(isa, |a, b| u8::from((a != 0) ^ (b != 0))),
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
