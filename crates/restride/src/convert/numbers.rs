//! Casts of single values, written so that loops over them vectorise.
//!
//! They give NumPy's results. Where NumPy leaves the result to the processor, a real number saturates, and NaN gives 0.

/// Any byte, as NumPy's arrays of bool may hold.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Bool(u8);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct BFloat(u16);

/// An `f32` whose last bit is set if anything was lost, so that rounding it to 16 bits is like rounding once.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Sticky(f32);

/// A type for which any bytes are a value.
pub(super) trait Source: Copy + 'static {
    fn cast<D: Target>(self) -> D;
}

pub(super) trait Target: Copy + 'static {
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;

    #[inline(always)]
    fn from_c64([re, _]: [f32; 2]) -> Self {
        Self::from_f32(re)
    }

    #[inline(always)]
    fn from_c128([re, _]: [f64; 2]) -> Self {
        Self::from_f64(re)
    }
}

macro_rules! sources {
    ($($($source:ty),+ => |$value:ident| $method:ident($widened:expr);)+) => {
        $($(impl Source for $source {
            #[inline(always)]
            fn cast<D: Target>(self) -> D {
                let $value = self;
                D::$method($widened)
            }
        })+)+
    };
}

sources! {
    Bool => |value| from_u64((value.0 != 0).into());
    i8, i16, i32 => |value| from_i64(value.into());
    u8, u16, u32 => |value| from_u64(value.into());
    i64 => |value| from_i64(value);
    u64 => |value| from_u64(value);
    BFloat => |value| from_f32(f32::from_bits(u32::from(value.0) << 16));
    f32 => |value| from_f32(value);
    f64 => |value| from_f64(value);
    [f32; 2] => |value| from_c64(value);
    [f64; 2] => |value| from_c128(value);
}

/// Writes the given methods of [`Target`], all with one body.
macro_rules! methods {
    ($($method:ident($from:ty)),+ => |$value:ident| $body:expr) => {
        $(#[inline(always)]
        #[allow(clippy::unnecessary_cast)]
        fn $method($value: $from) -> Self {
            $body
        })+
    };
}

/// The same as `as`, which does not vectorise.
macro_rules! saturated {
    ($value:expr, $real:ty) => {{
        // The greatest value in range, which for wide integers is less than their maximum.
        let (low, beyond) = (Self::MIN as $real, (Self::MAX as u128 + 1) as $real);
        let high = beyond.next_down().min(Self::MAX as $real);
        let inside = if low < 0.0 && $value.is_nan() { 0.0 } else { $value };
        let inside = if inside > low { inside } else { low };
        let inside = if inside < high { inside } else { high };
        // SAFETY: it is finite, and in range once it is truncated.
        let whole: Self = unsafe { inside.to_int_unchecked() };
        if Self::BITS > <$real>::MANTISSA_DIGITS && $value >= beyond { Self::MAX } else { whole }
    }};
}

macro_rules! integer_targets {
    ($($integer:ty),+) => {
        $(impl Target for $integer {
            methods!(from_i64(i64), from_u64(u64) => |value| value as Self);
            methods!(from_f32(f32) => |value| saturated!(value, f32));
            methods!(from_f64(f64) => |value| saturated!(value, f64));
        })+
    };
}
integer_targets!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! real_and_complex_targets {
    ($($real:ty),+) => {
        $(impl Target for $real {
            methods!(from_i64(i64), from_u64(u64), from_f32(f32), from_f64(f64) => |value| value as Self);
        }

        impl Target for [$real; 2] {
            methods!(from_i64(i64), from_u64(u64), from_f32(f32), from_f64(f64) => |value| [value as $real, 0.0]);
            methods!(from_c64([f32; 2]), from_c128([f64; 2]) => |value| [value[0] as $real, value[1] as $real]);
        })+
    };
}
real_and_complex_targets!(f32, f64);

impl Target for Bool {
    methods!(from_i64(i64), from_u64(u64) => |value| Self((value != 0).into()));
    methods!(from_f32(f32), from_f64(f64) => |value| Self((value != 0.0).into()));
    methods!(from_c64([f32; 2]), from_c128([f64; 2]) => |value| Self(((value[0] != 0.0) | (value[1] != 0.0)).into()));
}

impl Target for Sticky {
    methods!(from_f32(f32) => |value| Self(value));

    #[inline(always)]
    fn from_i64(value: i64) -> Self {
        if let Ok(narrow) = i32::try_from(value) {
            return Self::from_f64_unless_small(narrow.into(), narrow.unsigned_abs());
        }
        let magnitude = Self::from_u64(value.unsigned_abs()).0;
        Self(if value < 0 { -magnitude } else { magnitude })
    }

    #[inline(always)]
    fn from_u64(value: u64) -> Self {
        if let Ok(narrow) = u32::try_from(value) {
            return Self::from_f64_unless_small(narrow.into(), narrow);
        }
        // Bits that `f64` cannot hold are gathered in one that it can.
        let low = if value >> 53 == 0 { 0 } else { value & 0xfff };
        Self::from_f64((value - low + (u64::from(low != 0) << 11)) as f64)
    }

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        let nearest = value as f32;
        let (back, bits) = (f64::from(nearest), nearest.to_bits());
        let truncated = bits - u32::from(back.abs() > value.abs());
        Self(f32::from_bits(truncated | u32::from(back != value)))
    }
}

impl Sticky {
    /// The compiler sees that types of 8 and 16 bits are always small.
    #[inline(always)]
    fn from_f64_unless_small(value: f64, magnitude: u32) -> Self {
        if magnitude < 1 << 24 { Self(value as f32) } else { Self::from_f64(value) }
    }
}

impl Target for BFloat {
    methods!(from_i64(i64), from_u64(u64), from_f64(f64) => |value| Self::from_f32(value.cast::<Sticky>().0));

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        let to_even = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        Self(((if value.is_nan() { bits | 0x40_0000 } else { to_even }) >> 16) as u16)
    }
}
