//! One real number from each of several sequences. Transforms are written once, as if for one sequence.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use crate::isa::{Arithmetic, Float, Isa, Portable};

/// `f32` or `f64`.
pub(super) trait Real: Float + rustdct::DctNum {
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// A value proves that the CPU has its instruction set. Any bytes are a value.
pub(super) trait Packet: Copy + 'static + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    type Real: Real;
    type Isa: Isa;
    const COUNT: usize = size_of::<Self>() / size_of::<Self::Real>();

    fn splat(isa: Self::Isa, value: Self::Real) -> Self;
    /// `self + a * b`
    fn plus(self, a: Self, b: Self) -> Self;
    /// `self - a * b`
    fn minus(self, a: Self, b: Self) -> Self;
}

/// A single sequence.
impl<T: Real> Packet for T {
    type Real = T;
    type Isa = Portable;

    #[inline(always)]
    fn splat(_: Portable, value: T) -> Self {
        value
    }

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    #[inline(always)]
    fn minus(self, a: Self, b: Self) -> Self {
        self - a * b
    }
}

/// As many sequences as fill a vector.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct SimdPacket<I: Isa, T>(I::Wide, PhantomData<T>);

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {
        $(impl<I: Isa<Wide: Arithmetic>, T: Real> $operator for SimdPacket<I, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a value proves that the CPU has the instruction set.
                Self(unsafe { self.0.$method::<T>(other.0) }, PhantomData)
            }
        })+
    };
}
operators!(Add add, Sub sub, Mul mul);

impl<I: Isa<Wide: Arithmetic>, T: Real> Packet for SimdPacket<I, T> {
    type Real = T;
    type Isa = I;

    #[inline(always)]
    fn splat(_: I, value: T) -> Self {
        // SAFETY: the argument proves that the CPU has the instruction set.
        Self(unsafe { I::Wide::splat(value) }, PhantomData)
    }

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        // SAFETY: so does a value.
        Self(unsafe { self.0.plus_product::<T>(a.0, b.0) }, PhantomData)
    }

    #[inline(always)]
    fn minus(self, a: Self, b: Self) -> Self {
        // SAFETY: as above.
        Self(unsafe { self.0.minus_product::<T>(a.0, b.0) }, PhantomData)
    }
}

/// A complex number from each sequence.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pair<L> {
    pub re: L,
    pub im: L,
}

impl<L: Packet> Pair<L> {
    #[inline(always)]
    pub fn splat(isa: L::Isa, [re, im]: [L::Real; 2]) -> Self {
        Self { re: L::splat(isa, re), im: L::splat(isa, im) }
    }

    #[inline(always)]
    pub fn times(self, real: L) -> Self {
        Self { re: self.re * real, im: self.im * real }
    }

    #[inline(always)]
    pub fn swapped(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    /// `self - i * other`, and `self + i * other`.
    #[inline(always)]
    pub fn crossed(self, other: Self) -> [Self; 2] {
        [
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        ]
    }
}

impl<L: Packet> Add for Pair<L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<L: Packet> Sub for Pair<L> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<L: Packet> Mul for Pair<L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: (self.re * other.re).minus(self.im, other.im), im: (self.re * other.im).plus(self.im, other.re) }
    }
}

/// `exp(-2 pi i k / n)`. The angle is first brought within an eighth of a turn of an axis, in whole numbers.
pub(super) fn root<T: Real>(k: usize, n: usize) -> [T; 2] {
    let (quarters, n) = (4 * (k % n) as i128, n as i128);
    let nearest = (2 * quarters + n) / (2 * n);
    let (sin, cos) = ((quarters - nearest * n) as f64 / n as f64 * std::f64::consts::FRAC_PI_2).sin_cos();
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][nearest as usize % 4].map(T::of)
}
