//! The two tools of software pipelining: interleaving other work with a loop, and double buffering.

/// Spreads some items of work, such as prefetches or stores, evenly over the steps of a loop. It is Bresenham's method.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interleaver {
    items: isize,
    steps: isize,
    /// The items that are due so far less those that are done, times `steps`.
    behind: isize,
}

impl Interleaver {
    /// There is at least one step, unless there are no items.
    #[inline(always)]
    pub fn new(items: usize, steps: usize) -> Self {
        Self { items: items as isize, steps: steps as isize, behind: 0 }
    }

    /// Calls `item` for each item that is due in this step. Over all steps, that is once for every item.
    #[inline(always)]
    pub fn step(&mut self, mut item: impl FnMut()) {
        self.behind += self.items;
        while self.behind > 0 {
            self.behind -= self.steps;
            item();
        }
    }
}

/// Two buffers. A kernel fills one while the other is written out.
pub(crate) struct DoubleBuffer {
    pub filling: *mut u8,
    pub draining: *mut u8,
}

impl DoubleBuffer {
    /// The second lies `bytes` after the first.
    #[inline(always)]
    pub fn new(start: *mut u8, bytes: usize) -> Self {
        Self { filling: start, draining: start.wrapping_add(bytes) }
    }

    #[inline(always)]
    pub fn swap(&mut self) {
        std::mem::swap(&mut self.filling, &mut self.draining);
    }
}

#[cfg(test)]
mod tests {
    use super::Interleaver;

    #[test]
    fn every_item_is_done_once_and_no_step_gets_more_than_its_share() {
        for (items, steps) in (0..40).flat_map(|items| (1..20).map(move |steps| (items, steps))) {
            let (mut interleaver, mut counts) = (Interleaver::new(items, steps), vec![0; steps]);
            counts.iter_mut().for_each(|count| interleaver.step(|| *count += 1));
            assert_eq!((counts.iter().sum(), counts.iter().max()), (items, Some(&items.div_ceil(steps))));
        }
    }
}
