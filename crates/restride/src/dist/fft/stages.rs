//! Which axes are transformed on which grid, with the fewest exchanges between.

use crate::dist::grid::pick_grid;
use crate::dist::{Distribution, GridOptions};
use crate::error::{Result, error};
use crate::fft::{FftProblem, Kind};
use crate::layout::PerAxis;

/// Some axes that are whole on every rank, and the distribution before and after they are transformed forward.
pub(super) struct StageAxes {
    pub axes: PerAxis<usize>,
    pub sides: [Distribution; 2],
}

/// An exchange leads from each stage to the next. The last has the first of the problem's axes whole, and is in C order.
pub(super) fn stages(input: &Distribution, problem: &FftProblem) -> Result<Vec<StageAxes>> {
    let (comm, mut shape) = (input.comm(), problem.shape.clone());
    let mut stages = Vec::new();
    let mut grid = input.grid().map(PerAxis::from).unwrap_or_else(|| {
        stages.push(StageAxes { axes: PerAxis::new(), sides: [input.clone(), input.clone()] });
        pick_grid(&shape, comm.size())
    });
    let mut left: PerAxis<usize> = problem.axes.iter().map(|along| along.axis).collect();
    let first = left.first().copied();
    loop {
        // No other Fourier axis can go before the halved one, which needs a real signal.
        let blocker = problem.halved.filter(|&axis| left.contains(&axis) && grid[axis] > 1);
        let is_ready = |axis: usize| {
            grid[axis] == 1
                && (blocker.is_none() || problem.along(axis).is_some_and(|along| along.kind != Kind::Fourier))
        };
        let axes: PerAxis<usize> = left.iter().copied().filter(|&axis| is_ready(axis)).collect();
        left.retain(|axis| !axes.contains(axis));
        let split = left.iter().copied().filter(|&axis| grid[axis] > 1).max_by_key(|&axis| (Some(axis) != first, axis));
        let next = blocker.or(split).or(first.filter(|&first| grid[first] > 1));

        let options = GridOptions::new().grid(&grid);
        let before = if stages.is_empty() { input.clone() } else { Distribution::on_grid(comm, &shape, &options)? };
        axes.iter().for_each(|&axis| shape[axis] = problem.extent(axis));
        let options = if next.is_some() { options.order(before.order()) } else { options };
        stages.push(StageAxes { axes, sides: [before, Distribution::on_grid(comm, &shape, &options)?] });

        let Some(next) = next else { return Ok(stages) };
        // The spectrum alone has a say, so that plans which differ only in their padding end alike.
        let cost = |&to: &usize| {
            let (needs_moving_again, is_short) =
                (Some(to) == first || left.contains(&to), problem.extent(to) < grid[to] * grid[next]);
            (Some(to) == first, needs_moving_again, is_short, grid[to] > 1, to < next, to.abs_diff(next))
        };
        let to = (0..grid.len()).filter(|&to| to != next).min_by_key(cost).ok_or_else(|| {
            error!(
                Value,
                "a transform of {} ranks needs a second axis to split, but the array has only one",
                comm.size()
            )
        })?;
        (grid[to], grid[next]) = (grid[to] * grid[next], 1);
    }
}
