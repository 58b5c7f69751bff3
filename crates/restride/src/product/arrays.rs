//! The products that give a new array.

use ndarray::{ArrayD, IxDyn};

use super::{Accumulate, EinsumPlan, Product};
use crate::dtype::{DType, Element, Numeric};
use crate::error::{Result, error};
use crate::layout::{AxisIndex, View};
use crate::memory::zeroed_array;

impl Product {
    /// The product as a new array of `T`, in C order.
    ///
    /// ```
    /// use restride::product::Product;
    /// let sum = Product::dot().evaluate::<f64, _, _>(&[1u8, 2], &[0.5f32, 0.25])?;
    /// assert_eq!(sum[[]], 1.0);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn evaluate<'a, 'b, T: Numeric + Element, A: Numeric, B: Numeric>(
        &self,
        a: impl Into<View<'a, A>>,
        b: impl Into<View<'b, B>>,
    ) -> Result<ArrayD<T>> {
        let (a, b) = (a.into(), b.into());
        let mut result = zeroed_array(IxDyn(&self.result_shape(a.shape(), b.shape())?))?;
        self.run(a, b, &mut result)?;
        Ok(result)
    }
}

macro_rules! functions {
    ($($name:ident($a:expr, $b:expr) == $result:expr;)+) => {
        $(#[doc = concat!("[`Product::", stringify!($name), "`] as a new array.")]
        ///
        /// ```
        /// use ndarray::{arr0, array};
        #[doc = concat!("let product = restride::product::", stringify!($name), "(&", stringify!($a), ", &", stringify!($b), ")?;")]
        #[doc = concat!("assert_eq!(product, ", stringify!($result), ".into_dyn());")]
        /// # Ok::<(), restride::Error>(())
        /// ```
        pub fn $name<'a, 'b, T: Numeric + Element>(a: impl Into<View<'a, T>>, b: impl Into<View<'b, T>>) -> Result<ArrayD<T>> {
            Product::$name().evaluate(a, b)
        })+
    };
}

functions! {
    matmul(array![[1, 2], [3, 4]], [1, 1]) == array![3, 7];
    dot([1, 2], [3, 4]) == arr0(11);
    vdot(array![[1, 2], [3, 4]], [1, 0, 0, 1]) == arr0(5);
    vecdot(array![[1, 2], [3, 4]], [1, 1]) == array![3, 7];
    inner([1, 1], array![[1, 2], [3, 4]]) == array![3, 7];
    kron([1, 10], [2, 3]) == array![2, 3, 20, 30];
    cross([1, 0, 0], [0, 1, 0]) == array![0, 0, 1];
}

/// [`Product::tensordot`] as a new array.
///
/// ```
/// use ndarray::array;
/// let product = restride::product::tensordot(&array![[1, 2], [3, 4]], &[1, 1], &[0], &[0])?;
/// assert_eq!(product, array![4, 6].into_dyn());
/// # Ok::<(), restride::Error>(())
/// ```
pub fn tensordot<'a, 'b, T: Numeric + Element, I: AxisIndex>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'b, T>>,
    a_axes: &[I],
    b_axes: &[I],
) -> Result<ArrayD<T>> {
    Product::tensordot(a_axes, b_axes).evaluate(a, b)
}

/// The contraction that an [`EinsumPlan`] carries out, as a new array in C order.
///
/// ```
/// use ndarray::{arr0, array};
/// let matrix = array![[1, 2], [3, 4]];
/// assert_eq!(restride::product::einsum("ij,ji", &[(&matrix).into(), (&matrix).into()])?, arr0(29).into_dyn());
/// # Ok::<(), restride::Error>(())
/// ```
pub fn einsum<T: Numeric + Element>(subscripts: &str, operands: &[View<'_, T>]) -> Result<ArrayD<T>> {
    let dtype = DType::of::<T>().ok_or_else(|| error!(Type, "the elements are not numbers"))?;
    let plan = EinsumPlan::new(subscripts, operands.iter().map(View::shape), dtype)?;
    let mut result = zeroed_array(IxDyn(plan.result_shape()))?;
    plan.run(operands, &mut result, Accumulate::Replace)?;
    Ok(result)
}
