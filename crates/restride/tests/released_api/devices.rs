//! The released functions of `restride::device`.

use std::any::Any;
use std::ops::Range;

use bytemuck::Pod;
use restride::device::*;
use restride::*;

signatures! {
    [] <Array<Untyped>>::zeroed => fn(&Device, usize, &[usize]) -> Result<Array<Untyped>>;
    [X: Any + Send + Sync] <Array<Untyped>>::from_raw_parts
        => unsafe fn(&Device, u64, usize, &[usize], &[isize], X) -> Result<Array<Untyped>>;
    [] <Array<Untyped>>::with_dtype => fn(Array<Untyped>, DType, ByteOrder) -> Result<Array<Untyped>>;
    [T: Pod] <Array<Untyped>>::typed::<T> => fn(&Array<Untyped>) -> Result<Array<T>>;
    [T] <Array<T>>::device => for<'r> fn(&'r Array<T>) -> &'r Device;
    [T] <Array<T>>::shape => for<'r> fn(&'r Array<T>) -> &'r [usize];
    [T] <Array<T>>::item_size => fn(&Array<T>) -> usize;
    [T, X: AxisIndex] <Array<T>>::permuted => fn(&Array<T>, &[X]) -> Result<Array<T>>;
    [T] <Array<T>>::broadcast => fn(&Array<T>, &[usize]) -> Result<Array<T>>;
    [T, X: AxisIndex] <Array<T>>::sliced => fn(&Array<T>, X, Range<usize>, isize) -> Result<Array<T>>;
    [T, X: AxisIndex] <Array<T>>::indexed => fn(&Array<T>, X, usize) -> Result<Array<T>>;
    [T] <Array<T>>::to_contiguous => fn(&Array<T>, Order) -> Result<Array<T>>;
    [T] <Array<T>>::lend => for<'r> unsafe fn(&'r Array<T>, Option<usize>) -> Result<(u64, &'r [isize])>;
    ['a, T: 'a, X: Into<View<'a, T>>] <Array<T>>::upload => fn(&Array<T>, X) -> Result<()>;
    ['a, T: 'a, X: Into<ViewMut<'a, T>>] <Array<T>>::download => fn(&Array<T>, X) -> Result<()>;
    [T: Element] Device::zeros::<T> => fn(&Device, &[usize]) -> Result<Array<T>>;
    ['a, T: 'a, X: Into<View<'a, T>>] Device::upload::<T> => fn(&Device, X) -> Result<Array<T>>;
    [] Device::open => fn(&str) -> Result<Device>;
    [] Device::api => fn(&Device) -> Api;
    [] Device::ordinal => fn(&Device) -> usize;
    [] Device::synchronize => fn(&Device) -> Result<()>;
    [] device::available => fn() -> Vec<String>;
    [S: Numeric, D: Numeric] device::convert::<S, D> => fn(&Array<S>, &Array<D>, Conversion) -> Result<()>;
    [T] device::copy::<T> => fn(&Array<T>, &Array<T>) -> Result<()>;
}
