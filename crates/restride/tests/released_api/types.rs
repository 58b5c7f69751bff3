//! The released traits of each type, and the variants of each enum.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};
use num_complex::Complex;
use restride::device::{Api, Device};
use restride::dist::*;
use restride::fft::*;
use restride::npy::*;
use restride::product::*;
use restride::*;

/// Each line has some types, and in brackets the bounds that all of them meet.
macro_rules! bounds {
    ($($($type:ty),+: [$($bounds:tt)+];)*) => {
        $(const _: () = {
            const fn meets<T: $($bounds)+>() {}
            $(meets::<$type>();)+
        };)*
    };
}

trait Plain: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Plain for T {}

bounds! {
    ByteOrder, Casting, DType, ErrorKind, Extents, Op, Order, Target, Api, PencilOrder, Ends, Kind, Norm, Accumulate,
        Conjugate: [Plain + Copy + Eq + Hash];
    Casting, DType, Op, Order, Target, Kind, Norm: [FromStr<Err = Error>];
    Conversion, Scale: [Plain + Copy + PartialEq];
    Error, Layout, Comm, Distribution, Pencils, Product: [Plain + Clone + Eq];
    Tags, GridOptions, FftOptions, EinsumPlan, View<'static, u8>: [Plain + Clone];
    ArrayFile, Untyped, OnHost, OnDevice: [Plain];
    CopyPlan, Device, device::Array<u8>: [Clone + Debug + Send + Sync + Unpin];
    Fft, FftPlan, Array<'static, u8>, Array<'static, u8, OnDevice>, ViewMut<'static, u8>: [Debug + Send + Sync + Unpin];
    ViewMut<'static, u8>: [RefUnwindSafe];
    WriteOptions<'static>: [Copy + Debug + Send + Sync + Unpin];
    Casting, Extents, Op, Order, PencilOrder, Kind, Norm, Accumulate, Conversion, GridOptions, FftOptions,
        WriteOptions<'static>: [Default];
    Casting, DType, Op, Api, Kind, Scale, CopyPlan, Layout, Device, Distribution: [Display];
    Layout, Device: [Eq + Hash];
    Error: [std::error::Error];
    &'static str, String, &'static String: [Into<Tags>];
    i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Complex<f32>, Complex<f64>: [Into<Scale>];
    bool, i8, i16, i32, i64, u8, u16, u32, u64, half::f16, half::bf16, f32, f64, Complex<f32>, Complex<f64>:
        [Numeric + Element];
    Untyped: [Numeric];
    i32, i64, isize, u32, u64, usize: [AxisIndex];
}

signatures! {
    [T: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync] CopyPlan::new::<T> => fn(&Layout, &Layout) -> Result<CopyPlan>;
    [T, E] std::convert::identity => fn(Result<T, E>) -> std::result::Result<T, E>;
    [T] std::convert::identity => fn(Result<T>) -> std::result::Result<T, Error>;
    [] Scale::Integer => fn(i128) -> Scale;
    [] Scale::Real => fn(f64) -> Scale;
    [] Scale::Complex => fn(Complex<f64>) -> Scale;
    ['a, T: Element] From::from => fn(&'a [T]) -> View<'a, T>;
    ['a, T: Element, const N: usize] From::from => fn(&'a [T; N]) -> View<'a, T>;
    ['a, T: Element] From::from => fn(&'a Vec<T>) -> View<'a, T>;
    ['a, 'b: 'a, T: Element] From::from => fn(&'a Array<'b, T>) -> View<'a, T>;
    ['a, T: Element, S: Data<Elem = T> + 'a, D: Dimension + 'a] From::from => fn(&'a ArrayBase<S, D>) -> View<'a, T>;
    ['a, T: Element, D: Dimension + 'a] From::from => fn(&'a ArrayRef<T, D>) -> View<'a, T>;
    ['a, T: Element, D: Dimension] From::from => fn(ArrayView<'a, T, D>) -> View<'a, T>;
    ['b, 'a: 'b, T: 'a] From::from => fn(&'b View<'a, T>) -> View<'a, T>;
    ['a, 'b: 'a, T: 'b] From::from => fn(&'a ViewMut<'b, T>) -> View<'a, T>;
    ['a, T: Element] From::from => fn(&'a mut [T]) -> ViewMut<'a, T>;
    ['a, T: Element, const N: usize] From::from => fn(&'a mut [T; N]) -> ViewMut<'a, T>;
    ['a, T: Element] From::from => fn(&'a mut Vec<T>) -> ViewMut<'a, T>;
    ['a, 'b: 'a, T: Element] From::from => fn(&'a mut Array<'b, T>) -> ViewMut<'a, T>;
    ['a, T: Element, S: DataMut<Elem = T> + 'a, D: Dimension + 'a] From::from
        => fn(&'a mut ArrayBase<S, D>) -> ViewMut<'a, T>;
    ['a, T: Element, D: Dimension + 'a] From::from => fn(&'a mut ArrayRef<T, D>) -> ViewMut<'a, T>;
    ['a, T: Element, D: Dimension] From::from => fn(ArrayViewMut<'a, T, D>) -> ViewMut<'a, T>;
    ['a, 'b: 'a, T: 'b] From::from => fn(&'a mut ViewMut<'b, T>) -> ViewMut<'a, T>;
}

/// A program may have cast a variant to a number.
#[test]
fn variants_keep_their_numbers() {
    macro_rules! numbered {
        ($($enum:ident: $($variant:ident)+;)*) => {$(
            let numbers = [$($enum::$variant as usize),+];
            assert!(numbers.into_iter().eq(0..numbers.len()), "{}: {numbers:?}", stringify!($enum));
        )*};
    }
    numbered! {
        ByteOrder: Little Big;
        Casting: No Equiv Safe SameKind Unsafe;
        DType: Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 Complex64 Complex128;
        ErrorKind: Axis Value Type Memory NotFound Io Format Device Ranks;
        Extents: Fixed Dynamic;
        Op: Sum Product Min Max And Or Xor;
        Order: C F;
        Target: C OpenCl Cuda;
        Api: Cuda OpenCl;
        PencilOrder: Contiguous Natural;
        Ends: Plain Orthogonal;
        Kind: Fourier Dct1 Dct2 Dct3 Dct4 Dst1 Dst2 Dst3 Dst4;
        Norm: Backward Ortho Forward None;
        Accumulate: Replace Add;
        Conjugate: Neither First;
    }
    assert_eq!(ByteOrder::NATIVE == ByteOrder::Little, cfg!(target_endian = "little"));
}
