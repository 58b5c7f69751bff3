//! Where the array lives at each step of a distributed transform. It needs at most two buffers.

use crate::comm::Call;
use crate::dist::Distribution;
use crate::dist::block::order_with_components;
use crate::dist::moves::{Side, relocation};
use crate::error::Result;
use crate::fft::{Chain, Form};
use crate::layout::{Region, extents};

/// A stage, in the direction of travel.
pub(super) struct Leg {
    pub from: Distribution,
    pub chain: Chain,
    pub to: Distribution,
}

enum Step<'a> {
    Relocate([(&'a Distribution, Region); 2]),
    /// From the first, through the second, to the third.
    Transform(&'a Chain, [Region; 3]),
}

pub(super) struct Steps<'a> {
    steps: Vec<Step<'a>>,
    buffers: [*mut u8; 2],
    /// How large each must be.
    pub bytes: [usize; 2],
    /// How many times one has been taken. They are taken in turn, and the array is in the latest.
    taken: usize,
}

impl<'a> Steps<'a> {
    pub fn new(
        legs: &'a [Leg],
        src: &Region,
        out: &Region,
        may_overwrite: bool,
        buffers: [*mut u8; 2],
    ) -> Result<Self> {
        let mut steps = Self { steps: Vec::new(), buffers, bytes: [0; 2], taken: 0 };
        // The array, and the writable memory of which it is the corner.
        let (mut now, mut room) = (src.clone(), may_overwrite.then(|| src.clone()));
        for (index, Leg { from, chain, to }) in legs.iter().enumerate() {
            let mut form = Form::of(&now);
            let components = form.shape.len() - from.shape().len();
            form.shape[components..].copy_from_slice(&extents(from.local_box()));
            let (result, work, is_last) = (chain.result(&form), chain.work(&form), index + 1 == legs.len());
            let with_work = |form: Form| work.iter().fold(form, Form::holding);

            if index > 0 {
                let needed = with_work(form.clone().holding(&result));
                let next =
                    if is_last && needed.fits_in(&Form::of(out)) { out.clone() } else { steps.take(&needed, from)? };
                let arrived = form.corner_of(&next);
                steps.steps.push(Step::Relocate([(&legs[index - 1].to, now), (from, arrived.clone())]));
                (now, room) = (arrived, Some(next));
            }
            if chain.is_empty() && !is_last {
                continue;
            }
            let mut find = |form: &Form| {
                room.clone().filter(|room| form.fits_in(&Form::of(room))).map_or_else(|| steps.take(form, to), Ok)
            };
            let needed = if is_last { Form::of(out) } else { with_work(result.clone()) };
            let apart = work.as_ref().filter(|work| !work.fits_in(&needed)).map(&mut find).transpose()?;
            let next = if is_last { out.clone() } else { find(&needed)? };
            let done = result.corner_of(&next);
            steps.steps.push(Step::Transform(chain, [now, apart.unwrap_or_else(|| next.clone()), done.clone()]));
            (now, room) = (done, Some(next));
        }
        Ok(steps)
    }

    fn take(&mut self, form: &Form, like: &Distribution) -> Result<Region> {
        let (buffer, order) = (self.taken % 2, order_with_components(like, form.shape.len() - like.shape().len()));
        self.bytes[buffer] = self.bytes[buffer].max(form.bytes()?);
        self.taken += 1;
        Ok(Region::ordered(self.buffers[buffer], form.item_size, &form.shape, order.into_iter()))
    }

    /// The inner result is this rank's alone: a rank that runs out of memory goes on exchanging, so that none waits for it.
    ///
    /// # Safety
    /// The source is readable, and writable if it may be overwritten. `out` and the buffers are writable, and apart from each
    /// other and from every rank's source.
    pub unsafe fn run(&self, call: &mut Call<'_>) -> Result<Result<()>> {
        let mut transformed = Ok(());
        for step in &self.steps {
            // SAFETY: the caller's promise. The regions of a step are in different buffers, or corners of one room.
            unsafe {
                match step {
                    Step::Relocate(sides) => {
                        let [src, dst] = sides.each_ref().map(|(distribution, local)| Side { distribution, local });
                        call.exchange(relocation(src, dst))?;
                    }
                    Step::Transform(chain, [src, work, dst]) => {
                        transformed = transformed.and_then(|()| chain.run(src, work, dst))
                    }
                }
            }
        }
        Ok(transformed)
    }
}
