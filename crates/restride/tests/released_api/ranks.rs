//! The released functions of `restride::dist`.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use bytemuck::CheckedBitPattern;
use mpi::traits::Communicator;
use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};
use restride::device::Device;
use restride::dist::*;
use restride::fft::FftOptions;
use restride::npy::ArrayFile;
use restride::*;

signatures! {
    ['v, T: Element, P] <Array<'v, T, P>>::distribution => for<'r> fn(&'r Array<'v, T, P>) -> &'r Distribution;
    ['v, T: Element, P] <Array<'v, T, P>>::components => for<'r> fn(&'r Array<'v, T, P>) -> &'r [usize];
    ['v, T: Element, P] <Array<'v, T, P>>::component_mut
        => for<'r> fn(&'r mut Array<'v, T, P>, usize) -> Result<Array<'r, T, P>>;
    ['v, T: Element] <Array<'v, T>>::as_slice => for<'r> fn(&'r Array<'v, T>) -> Option<&'r [T]>;
    ['v, T: Element] <Array<'v, T>>::as_slice_mut => for<'r> fn(&'r mut Array<'v, T>) -> Option<&'r mut [T]>;
    ['v, T: Element] <Array<'v, T>>::local => for<'r> fn(&'r Array<'v, T>) -> ArrayViewD<'r, T>;
    ['v, T: Element] <Array<'v, T>>::local_mut => for<'r> fn(&'r mut Array<'v, T>) -> ArrayViewMutD<'r, T>;
    ['v, T: Element] <Array<'v, T>>::padded => for<'r> fn(&'r Array<'v, T>) -> ArrayViewD<'r, T>;
    ['v, T: Element] <Array<'v, T>>::padded_mut => for<'r> fn(&'r mut Array<'v, T>) -> ArrayViewMutD<'r, T>;
    ['v, T: Element] <Array<'v, T, OnDevice>>::local => fn(&Array<'v, T, OnDevice>) -> device::Array<T>;
    ['v, T: Element] <Array<'v, T, OnDevice>>::padded => fn(&Array<'v, T, OnDevice>) -> device::Array<T>;
    ['v, T: Element, P] <Array<'v, T, P>>::redistribute
        => fn(&Array<'v, T, P>, &Distribution) -> Result<Array<'static, T, P>>;
    ['v, T: Element, P] <Array<'v, T, P>>::redistribute_into
        => fn(&Array<'v, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    ['v, T: Element, P] <Array<'v, T, P>>::scatter_from
        => fn(&mut Array<'v, T, P>, Option<View<'_, T>>, usize) -> Result<()>;
    ['v, T: Element, P] <Array<'v, T, P>>::gather => fn(&Array<'v, T, P>, Option<usize>) -> Result<Option<ArrayD<T>>>;
    ['v, T: Element, P] <Array<'v, T, P>>::gather_into
        => fn(&Array<'v, T, P>, Option<ViewMut<'_, T>>, Option<usize>) -> Result<()>;
    ['v, T: Element, P] <Array<'v, T, P>>::fill_halo => fn(&mut Array<'v, T, P>) -> Result<()>;
    ['v, T: Element, X: AsRef<Path>] <Array<'v, T>>::save => fn(&Array<'v, T>, X) -> Result<()>;
    ['v, T: Element + CheckedBitPattern, X: AsRef<Path>] <Array<'v, T>>::load_from
        => fn(&mut Array<'v, T>, X) -> Result<()>;
    ['v, T: Element + Numeric] <Array<'v, T>>::fold_halo => fn(&mut Array<'v, T>) -> Result<()>;
    ['v, T: Element + Numeric] <Array<'v, T>>::convert_from => fn(&mut Array<'v, T>, &ArrayFile) -> Result<()>;
    ['v, T: Element + Numeric, S: Element + Numeric] <Array<'v, T>>::sum::<S> => fn(&Array<'v, T>) -> Result<S>;
    ['v, T: Element + Numeric, S: Element + Numeric] <Array<'v, T>>::exact_sum::<S> => fn(&Array<'v, T>) -> Result<S>;
    ['v, T: Element + Numeric] <Array<'v, T>>::min => fn(&Array<'v, T>) -> Result<T>;
    ['v, T: Element + Numeric] <Array<'v, T>>::max => fn(&Array<'v, T>) -> Result<T>;
    [X: Communicator] Comm::from_mpi => fn(&X) -> Result<Comm>;
    ['s, 'd, T: Numeric, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] Comm::all_reduce::<T>
        => fn(&Comm, X, Y, Op) -> Result<()>;
    ['d, T: Numeric, X: Into<ViewMut<'d, T>>] Comm::all_reduce_in_place::<T> => fn(&Comm, X, Op) -> Result<()>;
    ['s, T: Numeric, X: Into<View<'s, T>>] Comm::reduce::<T>
        => fn(&Comm, X, Option<ViewMut<'_, T>>, Op, usize) -> Result<()>;
    ['s, 'd, T: Numeric, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] Comm::reduce_scatter::<T>
        => fn(&Comm, X, Y, Op) -> Result<()>;
    ['d, T: 'static, X: Into<ViewMut<'d, T>>] Comm::broadcast::<T> => fn(&Comm, X, usize) -> Result<()>;
    ['d, T: 'static, X: Into<ViewMut<'d, T>>] Comm::scatter::<T>
        => fn(&Comm, Option<View<'_, T>>, X, usize) -> Result<()>;
    ['s, T: 'static, X: Into<View<'s, T>>] Comm::gather::<T>
        => fn(&Comm, X, Option<ViewMut<'_, T>>, usize) -> Result<()>;
    ['s, 'd, T: 'static, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] Comm::all_gather::<T>
        => fn(&Comm, X, Y) -> Result<()>;
    ['s, 'd, T: 'static, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] Comm::all_to_all::<T>
        => fn(&Comm, X, Y) -> Result<()>;
    ['s, T: Element, X: Into<View<'s, T>>] Comm::all_to_all_v_to_vec::<T>
        => fn(&Comm, X, &[usize]) -> Result<(Vec<T>, Vec<usize>)>;
    ['s, 'd, T: 'static, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>] Comm::all_to_all_v::<T>
        => fn(&Comm, X, &[usize], Y) -> Result<Vec<usize>>;
    [] Comm::rank => fn(&Comm) -> usize;
    [] Comm::size => fn(&Comm) -> usize;
    [] Comm::barrier => fn(&Comm) -> Result<()>;
    [] Comm::split => fn(&Comm, Option<i64>, i64) -> Result<Option<Comm>>;
    [T: Element] Distribution::zeros::<T> => fn(&Distribution, &[usize]) -> Result<Array<'static, T>>;
    ['a, T: Element, X: Into<ViewMut<'a, T>>] Distribution::wrap::<T> => fn(&Distribution, X) -> Result<Array<'a, T>>;
    [] Distribution::new => fn(&Comm, &[usize], GridOptions) -> Result<Distribution>;
    [X: AxisIndex] Distribution::from_boxes => fn(&Comm, &[usize], &[Range<usize>], &[X]) -> Result<Distribution>;
    [] Distribution::comm => for<'r> fn(&'r Distribution) -> &'r Comm;
    [] Distribution::shape => for<'r> fn(&'r Distribution) -> &'r [usize];
    [] Distribution::grid => for<'r> fn(&'r Distribution) -> Option<&'r [usize]>;
    [] Distribution::order => for<'r> fn(&'r Distribution) -> &'r [usize];
    [] Distribution::halo => for<'r> fn(&'r Distribution) -> &'r [usize];
    [] Distribution::periodic => for<'r> fn(&'r Distribution) -> &'r [bool];
    [] Distribution::local_box => for<'r> fn(&'r Distribution) -> &'r [Range<usize>];
    [] Distribution::box_of => fn(&Distribution, usize) -> Result<Vec<Range<usize>>>;
    [] Distribution::owner => fn(&Distribution, &[usize]) -> Result<usize>;
    [T: Element] Distribution::zeros_on::<T>
        => fn(&Distribution, &Device, &[usize]) -> Result<Array<'static, T, OnDevice>>;
    [T: Element] Distribution::wrap_on::<T>
        => fn(&Distribution, &device::Array<T>) -> Result<Array<'static, T, OnDevice>>;
    [T: Element] Distribution::scatter_on::<T>
        => fn(&Distribution, &Device, Option<View<'_, T>>, usize) -> Result<Array<'static, T, OnDevice>>;
    [T: Element] Distribution::scatter::<T>
        => fn(&Distribution, Option<View<'_, T>>, usize) -> Result<Array<'static, T>>;
    [T: Element + CheckedBitPattern, X: AsRef<Path>] Distribution::load::<T>
        => fn(&Distribution, X) -> Result<Array<'static, T>>;
    [] Fft::new => fn(&Distribution, DType, FftOptions) -> Result<Fft>;
    [] Fft::input => for<'r> fn(&'r Fft) -> &'r Distribution;
    [] Fft::output => for<'r> fn(&'r Fft) -> &'r Distribution;
    [] Fft::spectrum_dtype => fn(&Fft) -> DType;
    [S: Element + Numeric, D: Element + Numeric] Fft::forward::<S, D>
        => fn(&Fft, &Array<'_, S>, &mut Array<'_, D>) -> Result<()>;
    [S: Element + Numeric, D: Element + Numeric] Fft::backward::<S, D>
        => fn(&Fft, &Array<'_, S>, &mut Array<'_, D>) -> Result<()>;
    [S: Element + Numeric, D: Element + Numeric] Fft::forward_overwriting::<S, D>
        => fn(&Fft, &mut Array<'_, S>, &mut Array<'_, D>) -> Result<()>;
    [S: Element + Numeric, D: Element + Numeric] Fft::backward_overwriting::<S, D>
        => fn(&Fft, &mut Array<'_, S>, &mut Array<'_, D>) -> Result<()>;
    [] Fft::axes => fn(&Fft) -> Vec<usize>;
    [] Fft::wavenumbers => fn(&Fft, Option<&[f64]>) -> Result<Vec<Vec<f64>>>;
    [] Fft::weights => fn(&Fft) -> Result<Option<(usize, Vec<f64>)>>;
    [] GridOptions::new => fn() -> GridOptions;
    [] GridOptions::grid => fn(GridOptions, &[usize]) -> GridOptions;
    [X: AxisIndex] GridOptions::order => fn(GridOptions, &[X]) -> GridOptions;
    [] GridOptions::halo => fn(GridOptions, &[usize]) -> GridOptions;
    [] GridOptions::periodic => fn(GridOptions, &[bool]) -> GridOptions;
    [] Pencils::new => fn(&Comm, [usize; 3], Option<[usize; 2]>, PencilOrder) -> Result<Pencils>;
    [] Pencils::x => for<'r> fn(&'r Pencils) -> &'r Distribution;
    [] Pencils::y => for<'r> fn(&'r Pencils) -> &'r Distribution;
    [] Pencils::z => for<'r> fn(&'r Pencils) -> &'r Distribution;
    [T: Element, P] Pencils::x_to_y::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [T: Element, P] Pencils::y_to_x::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [T: Element, P] Pencils::y_to_z::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [T: Element, P] Pencils::z_to_y::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [T: Element, P] Pencils::x_to_z::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [T: Element, P] Pencils::z_to_x::<T, P> => fn(&Pencils, &Array<'_, T, P>, &mut Array<'_, T, P>) -> Result<()>;
    [R: Send, E: From<Error> + Display + Send, X: Fn(Comm) -> Result<R, E> + Sync] dist::run::<R, E>
        => fn(usize, X) -> Result<Vec<R>, E>;
}
