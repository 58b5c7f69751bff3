//! Sorts lists that have an entry for each axis or loop.
//!
//! The standard sorts do the same for short lists, but each use compiles to thousands of lines for long ones.

use std::cmp::Ordering;

/// Stable insertion sorts.
pub(crate) trait SortAxes<T> {
    fn sort_axes_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn sort_axes_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.sort_axes_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> SortAxes<T> for [T] {
    #[inline]
    fn sort_axes_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        for mut at in 1..self.len() {
            while at > 0 && compare(&self[at], &self[at - 1]).is_lt() {
                self.swap(at, at - 1);
                at -= 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SortAxes;

    #[test]
    fn it_sorts_as_the_standard_stable_sort_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..70 {
            let mut own: Vec<(u8, usize)> = (0..len).map(|place| (rng.u8(..5), place)).collect();
            let mut standard = own.clone();
            own.sort_axes_by_key(|entry| entry.0);
            standard.sort_by_key(|entry| entry.0);
            assert_eq!(own, standard);
        }
    }
}
