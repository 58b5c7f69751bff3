//! The released functions of layouts, views, copies, folds and files.

use std::path::Path;

use ndarray::{ArrayD, ArrayRef, Dimension, RemoveAxis};
use restride::npy::*;
use restride::*;

signatures! {
    [] Conversion::new => fn() -> Conversion;
    [] Conversion::casting => fn(Conversion, Casting) -> Conversion;
    [X: Into<Scale>] Conversion::scale => fn(Conversion, X) -> Conversion;
    [] Conversion::conjugate => fn(Conversion) -> Conversion;
    [T: Element] CopyPlan::new::<T> => fn(&Layout, &Layout) -> Result<CopyPlan>;
    [] CopyPlan::with_dtype => fn(&Layout, &Layout, DType) -> Result<CopyPlan>;
    [] CopyPlan::with_item_size => fn(&Layout, &Layout, usize) -> Result<CopyPlan>;
    [T: Element] CopyPlan::run::<T> => fn(&CopyPlan, &[T], &mut [T]) -> Result<()>;
    [T: Element, X: AsRef<[T]>, Y: AsMut<[T]>] CopyPlan::run_buffers::<T>
        => fn(&CopyPlan, &[X], &mut [Y]) -> Result<()>;
    [X: AsRef<[u8]>, Y: AsMut<[u8]>] CopyPlan::run_bytes => fn(&CopyPlan, &[X], &mut [Y]) -> Result<()>;
    [] CopyPlan::source => fn(&CopyPlan, Target, &str, Extents) -> Result<String>;
    [] Error::kind => fn(&Error) -> ErrorKind;
    [X: Into<Tags>] Layout::new => fn(&[usize], X) -> Result<Layout>;
    [] Layout::contiguous => fn(&[usize], Order) -> Result<Layout>;
    [] Layout::strided => fn(&[usize], &[isize]) -> Result<Layout>;
    [] Layout::shape => for<'r> fn(&'r Layout) -> &'r [usize];
    [] Layout::stride => fn(&Layout, usize) -> Option<isize>;
    [] Layout::buffer_count => fn(&Layout) -> usize;
    [] Layout::buffer_len => fn(&Layout) -> usize;
    [X: AxisIndex] Layout::permuted => fn(&Layout, &[X]) -> Result<Layout>;
    [X: Into<String>, Y: IntoIterator<Item = X>] Tags::list => fn(Y) -> Tags;
    [X: Into<String>, Y: Into<String>, Z: IntoIterator<Item = (Y, X)>] Tags::named => fn(Z) -> Tags;
    [X: Into<String>, Y: IntoIterator<Item = X>] Tags::names => fn(Tags, Y) -> Tags;
    [X: Into<String>] Tags::param => fn(Tags, X, i64) -> Tags;
    [X: Into<Option<isize>>, Y: IntoIterator<Item = X>] Tags::strides => fn(Tags, Y) -> Tags;
    ['a, T: Element] <View<'a, T>>::new => fn(&'a [T], &Layout) -> Result<View<'a, T>>;
    ['a, T: Element, B: AsRef<[T]> + ?Sized + 'a, X: IntoIterator<Item = &'a B>] <View<'a, T>>::from_buffers::<B>
        => fn(X, &Layout) -> Result<View<'a, T>>;
    ['a] <View<'a, Untyped>>::from_bytes => fn(&'a [u8], usize, &Layout) -> Result<View<'a, Untyped>>;
    ['a, X: IntoIterator<Item = &'a [u8]>] <View<'a, Untyped>>::from_byte_buffers
        => fn(X, usize, &Layout) -> Result<View<'a, Untyped>>;
    ['a] <View<'a, Untyped>>::with_dtype => fn(View<'a, Untyped>, DType, ByteOrder) -> Result<View<'a, Untyped>>;
    ['a] <View<'a, Untyped>>::from_raw_parts
        => unsafe fn(*const u8, usize, &[usize], &[isize]) -> Result<View<'a, Untyped>>;
    ['v, T: 'v] <View<'v, T>>::shape => for<'r> fn(&'r View<'v, T>) -> &'r [usize];
    ['v, T: 'v, X: AxisIndex] <View<'v, T>>::permuted => fn(&View<'v, T>, &[X]) -> Result<View<'v, T>>;
    ['v, T: 'v] <View<'v, T>>::broadcast => fn(&View<'v, T>, &[usize]) -> Result<View<'v, T>>;
    ['v, T: 'v, X: AxisIndex] <ViewMut<'v, T>>::permute_inplace => fn(ViewMut<'v, T>, &[X]) -> Result<ViewMut<'v, T>>;
    ['a, T: Element] <ViewMut<'a, T>>::new => fn(&'a mut [T], &Layout) -> Result<ViewMut<'a, T>>;
    ['a, T: Element, B: AsMut<[T]> + ?Sized + 'a, X: IntoIterator<Item = &'a mut B>] <ViewMut<'a, T>>::from_buffers::<B>
        => fn(X, &Layout) -> Result<ViewMut<'a, T>>;
    ['a] <ViewMut<'a, Untyped>>::from_bytes => fn(&'a mut [u8], usize, &Layout) -> Result<ViewMut<'a, Untyped>>;
    ['a, X: IntoIterator<Item = &'a mut [u8]>] <ViewMut<'a, Untyped>>::from_byte_buffers
        => fn(X, usize, &Layout) -> Result<ViewMut<'a, Untyped>>;
    ['a] <ViewMut<'a, Untyped>>::with_dtype
        => fn(ViewMut<'a, Untyped>, DType, ByteOrder) -> Result<ViewMut<'a, Untyped>>;
    ['a] <ViewMut<'a, Untyped>>::from_raw_parts
        => unsafe fn(*mut u8, usize, &[usize], &[isize]) -> Result<ViewMut<'a, Untyped>>;
    ['v, T: 'v] <ViewMut<'v, T>>::shape => for<'r> fn(&'r ViewMut<'v, T>) -> &'r [usize];
    ['v, T: 'v, X: AxisIndex] <ViewMut<'v, T>>::permuted => fn(ViewMut<'v, T>, &[X]) -> Result<ViewMut<'v, T>>;
    [] Casting::allows => fn(Casting, DType, DType) -> bool;
    [] DType::common => fn(&[DType]) -> DType;
    [T: 'static] DType::of::<T> => fn() -> Option<DType>;
    [] DType::size => fn(DType) -> usize;
    [] Op::check => fn(Op, DType) -> Result<()>;
    ['s, 'd, S: Numeric, D: Numeric, X: Into<View<'s, S>>, Y: Into<ViewMut<'d, D>>] restride::convert::<S, D>
        => fn(X, Y, Conversion) -> Result<()>;
    ['s, 'd, T: 's + 'd, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] restride::copy::<T> => fn(X, Y) -> Result<()>;
    [X: AxisIndex] restride::innermost_axes => fn(usize, &[X], Order) -> Result<(Vec<usize>, Vec<usize>)>;
    [] restride::num_threads => fn() -> usize;
    ['a, T: Element, X: Into<View<'a, T>>] restride::pack::<T> => fn(X, &Layout) -> Result<Vec<Vec<T>>>;
    [T: Element, D: Dimension, X: AxisIndex] restride::permute::<T, D>
        => fn(&ArrayRef<T, D>, &[X]) -> Result<ndarray::Array<T, D>>;
    [T: Element, D: Dimension, X: AxisIndex] restride::permute_inplace::<T, D>
        => fn(&mut ndarray::Array<T, D>, &[X]) -> Result<()>;
    [] restride::reduce_bytes => fn(&[u8], usize, usize, DType, Op) -> Result<Vec<u8>>;
    [] restride::reduce_bytes_into => fn(&[u8], usize, usize, &mut [u8], DType, Op) -> Result<()>;
    [T: Numeric + Element, D: RemoveAxis] restride::reduce_ranks::<T, D>
        => fn(&ArrayRef<T, D>, Op) -> Result<ndarray::Array<T, D::Smaller>>;
    ['s, 'd, T: Numeric, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] restride::reduce_ranks_into::<T>
        => fn(X, Y, Op) -> Result<()>;
    [] restride::set_num_threads => fn(usize) -> Result<()>;
    [T: Element, X: AsRef<[T]>] restride::unpack::<T> => fn(&[X], &Layout) -> Result<ArrayD<T>>;
    [X: AsRef<Path>] ArrayFile::open => fn(X) -> Result<ArrayFile>;
    [X: AsRef<Path>] ArrayFile::open_raw => fn(X, &Layout, &str) -> Result<ArrayFile>;
    [] ArrayFile::shape => for<'r> fn(&'r ArrayFile) -> &'r [usize];
    [] ArrayFile::layout => for<'r> fn(&'r ArrayFile) -> &'r Layout;
    [] ArrayFile::item_size => fn(&ArrayFile) -> usize;
    [] ArrayFile::dtype => fn(&ArrayFile) -> Option<DType>;
    [] ArrayFile::describe_dtype => fn(&ArrayFile) -> String;
    [X: AsRef<Path>, Y: AxisIndex] ArrayFile::write_permuted
        => fn(&ArrayFile, X, &[Y], Order, WriteOptions<'_>) -> Result<()>;
    [X: AsRef<Path>] ArrayFile::write_packed => fn(&ArrayFile, X, &Layout, WriteOptions<'_>) -> Result<()>;
    ['a] <WriteOptions<'a>>::new => fn() -> WriteOptions<'a>;
    ['a] <WriteOptions<'a>>::memory => fn(WriteOptions<'a>, usize) -> WriteOptions<'a>;
    ['a] <WriteOptions<'a>>::progress => fn(WriteOptions<'a>, &'a (dyn Fn(u64, u64) + Sync)) -> WriteOptions<'a>;
}
