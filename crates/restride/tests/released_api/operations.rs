//! The released functions of `restride::fft` and `restride::product`.

use ndarray::ArrayD;
use restride::fft::*;
use restride::product::*;
use restride::*;

signatures! {
    [] FftOptions::new => fn() -> FftOptions;
    [X: AxisIndex] FftOptions::axes => fn(FftOptions, &[X]) -> FftOptions;
    [X: AxisIndex] FftOptions::kind => fn(FftOptions, X, Kind) -> FftOptions;
    [] FftOptions::modes => fn(FftOptions, &[usize]) -> FftOptions;
    [] FftOptions::norm => fn(FftOptions, Norm) -> FftOptions;
    [] FftOptions::ends => fn(FftOptions, Ends) -> FftOptions;
    [] FftOptions::resizing => fn(FftOptions) -> FftOptions;
    [] FftOptions::flipped => fn(FftOptions) -> FftOptions;
    [] FftPlan::new => fn(&[usize], DType, FftOptions) -> Result<FftPlan>;
    [] FftPlan::shape => for<'r> fn(&'r FftPlan) -> &'r [usize];
    [] FftPlan::spectrum_shape => for<'r> fn(&'r FftPlan) -> &'r [usize];
    [] FftPlan::spectrum_dtype => fn(&FftPlan) -> DType;
    ['s, 'd, S: Numeric, D: Numeric, X: Into<View<'s, S>>, Y: Into<ViewMut<'d, D>>] FftPlan::forward::<S, D>
        => fn(&FftPlan, X, Y) -> Result<()>;
    ['s, 'd, S: Numeric, D: Numeric, X: Into<View<'s, S>>, Y: Into<ViewMut<'d, D>>] FftPlan::backward::<S, D>
        => fn(&FftPlan, X, Y) -> Result<()>;
    ['d, T: Numeric, X: Into<ViewMut<'d, T>>] FftPlan::forward_in_place::<T> => fn(&FftPlan, X) -> Result<()>;
    ['d, T: Numeric, X: Into<ViewMut<'d, T>>] FftPlan::backward_in_place::<T> => fn(&FftPlan, X) -> Result<()>;
    ['s, D: Numeric + Element, S: Numeric, X: Into<View<'s, S>>] FftPlan::spectrum_of::<D, S>
        => fn(&FftPlan, X) -> Result<ArrayD<D>>;
    ['s, D: Numeric + Element, S: Numeric, X: Into<View<'s, S>>] FftPlan::signal_of::<D, S>
        => fn(&FftPlan, X) -> Result<ArrayD<D>>;
    [] fft::fftfreq => fn(usize, f64) -> Result<Vec<f64>>;
    ['s, 'd, T: 's + 'd, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>, Z: AxisIndex] fft::fftshift::<T>
        => fn(X, Y, &[Z]) -> Result<()>;
    ['s, 'd, T: 's + 'd, X: Into<View<'s, T>>, Y: Into<ViewMut<'d, T>>, Z: AxisIndex] fft::ifftshift::<T>
        => fn(X, Y, &[Z]) -> Result<()>;
    [] fft::rfftfreq => fn(usize, f64) -> Result<Vec<f64>>;
    [X: IntoIterator<Item: AsRef<[usize]>>] EinsumPlan::new => fn(&str, X, DType) -> Result<EinsumPlan>;
    [] EinsumPlan::casting => fn(EinsumPlan, Casting) -> EinsumPlan;
    [] EinsumPlan::result_shape => for<'r> fn(&'r EinsumPlan) -> &'r [usize];
    [T: Numeric] EinsumPlan::result_layout::<T> => fn(&EinsumPlan, &[View<'_, T>]) -> Result<Layout>;
    ['o, T: Numeric, O: Numeric, X: Into<ViewMut<'o, O>>] EinsumPlan::run::<T, O>
        => fn(&EinsumPlan, &[View<'_, T>], X, Accumulate) -> Result<()>;
    ['a, 'b, T: Numeric + Element, A: Numeric, B: Numeric, X: Into<View<'a, A>>, Y: Into<View<'b, B>>]
        Product::evaluate::<T, A, B>
        => fn(&Product, X, Y) -> Result<ArrayD<T>>;
    [] Product::matmul => fn() -> Product;
    [] Product::dot => fn() -> Product;
    [] Product::vdot => fn() -> Product;
    [] Product::vecdot => fn() -> Product;
    [] Product::inner => fn() -> Product;
    [] Product::kron => fn() -> Product;
    [] Product::cross => fn() -> Product;
    [I: AxisIndex] Product::tensordot::<I> => fn(&[I], &[I]) -> Product;
    [I: AxisIndex] Product::axes::<I> => fn(Product, &[I], &[I], &[I]) -> Product;
    [] Product::dtype => fn(Product, DType) -> Product;
    [] Product::casting => fn(Product, Casting) -> Product;
    [] Product::conjugate => fn(Product, Conjugate) -> Product;
    [] Product::result_shape => fn(&Product, &[usize], &[usize]) -> Result<Vec<usize>>;
    [] Product::result_dtype => fn(&Product, DType, DType) -> DType;
    ['a, 'b, 'o, L: Numeric, R: Numeric, O: Numeric, X: Into<View<'a, L>>, Y: Into<View<'b, R>>, Z: Into<ViewMut<'o, O>>]
        Product::run::<L, R, O>
        => fn(&Product, X, Y, Z) -> Result<()>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::cross::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::dot::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    [T: Numeric + Element] product::einsum::<T> => fn(&str, &[View<'_, T>]) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::inner::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::kron::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::matmul::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, I: AxisIndex, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::tensordot::<T, I>
        => fn(X, Y, &[I], &[I]) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::vdot::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
    ['a, 'b, T: Numeric + Element, X: Into<View<'a, T>>, Y: Into<View<'b, T>>] product::vecdot::<T>
        => fn(X, Y) -> Result<ArrayD<T>>;
}
