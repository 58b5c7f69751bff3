//! Problems, solvers and plans, as in FFTW.
//!
//! An operation states a *problem*, and has a table of *solvers*. The [`Planner`] tries those that suit the problem,
//! cheapest first, and the first that can build a *plan* wins.

use std::sync::{PoisonError, RwLock};

use crate::cache;
use crate::machine::Machine;

/// A row of a table of solvers.
pub(crate) struct Solver<Problem, Plan> {
    /// No other solver in any table has it.
    pub name: &'static str,
    /// Whether it is worth trying. This is a matter of speed alone, so a solver that is forced is not asked.
    pub suits: fn(&Problem, &Machine) -> bool,
    /// An estimate of its time, which only orders the rows of one table.
    pub cost: fn(&Problem) -> f32,
    /// Gives `None` for a problem that it cannot solve.
    pub build: fn(&Problem, &Planner) -> Option<Plan>,
}

/// Solvers, by name, that are tried before all others or only after them. Tests and benchmarks choose them.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Each is taken wherever it can solve the problem.
    pub forced: Vec<String>,
    /// Each is taken only where no other can.
    pub left_out: Vec<String>,
}

static SELECTION: RwLock<Selection> = RwLock::new(Selection { forced: Vec::new(), left_out: Vec::new() });

/// Makes all later plans of this process follow a selection.
pub(crate) fn select(selection: Selection) {
    *SELECTION.write().unwrap_or_else(PoisonError::into_inner) = selection;
    cache::invalidate();
}

/// All that a plan depends on, apart from its problem.
#[derive(Clone)]
pub(crate) struct Planner {
    pub machine: Machine,
    pub selection: Selection,
}

impl Planner {
    /// For this computer, and the process's selection.
    pub fn current() -> Self {
        Self {
            machine: *Machine::detected(),
            selection: SELECTION.read().unwrap_or_else(PoisonError::into_inner).clone(),
        }
    }

    #[cfg(test)]
    pub fn forcing(machine: Machine, names: &[&str]) -> Self {
        let forced = names.iter().map(|&name| name.to_owned()).collect();
        Self { machine, selection: Selection { forced, left_out: Vec::new() } }
    }

    /// The name of the solver that wins, and its plan. Some solver of the table can solve every problem.
    pub fn solve<Problem, Plan>(&self, table: &[Solver<Problem, Plan>], problem: &Problem) -> (&'static str, Plan) {
        let mut waiting: Vec<Option<(Priority, f32)>> = (table.iter())
            .map(|row| Some((self.priority(row.name, || (row.suits)(problem, &self.machine)), (row.cost)(problem))))
            .collect();
        loop {
            let row = &table[take_best(&mut waiting).expect("some solver solves every problem")];
            if let Some(plan) = (row.build)(problem, self) {
                return (row.name, plan);
            }
        }
    }

    pub fn priority(&self, name: &str, suits: impl FnOnce() -> bool) -> Priority {
        match [&self.selection.forced, &self.selection.left_out].map(|names| names.iter().any(|own| own == name)) {
            [true, _] => Priority::Forced,
            [_, true] => Priority::LeftOut,
            _ if suits() => Priority::Suited,
            _ => Priority::Unsuited,
        }
    }
}

/// When a solver is tried. Its cost decides only among those with the same priority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    Forced,
    Suited,
    Unsuited,
    LeftOut,
}

/// Takes the best row that has not been tried yet out of the list.
fn take_best(waiting: &mut [Option<(Priority, f32)>]) -> Option<usize> {
    let rows = waiting.iter().enumerate().filter_map(|(row, place)| Some((row, (*place)?)));
    let (best, _) = rows.min_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    waiting[best] = None;
    Some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: [Solver<u32, ()>; 3] = [
        Solver { name: "any", suits: |_, _| true, cost: |_| 3.0, build: |_, _| Some(()) },
        Solver { name: "even", suits: |_, _| true, cost: |_| 2.0, build: |n, _| (n % 2 == 0).then_some(()) },
        Solver { name: "large", suits: |&n, _| n > 9, cost: |_| 1.0, build: |_, _| Some(()) },
    ];

    fn winners(forced: &[&str], left_out: &[&str]) -> [&'static str; 3] {
        let mut planner = Planner::forcing(*Machine::detected(), forced);
        planner.selection.left_out = left_out.iter().map(|&name| name.to_owned()).collect();
        [1, 2, 10].map(|problem| planner.solve(&TABLE, &problem).0)
    }

    #[test]
    fn the_cheapest_solver_that_suits_and_builds_wins_unless_one_is_selected() {
        assert_eq!(winners(&[], &[]), ["any", "even", "large"]);
        assert_eq!(winners(&["large"], &[]), ["large"; 3]);
        assert_eq!(winners(&["even"], &[]), ["any", "even", "even"]);
        assert_eq!(winners(&[], &["large"]), ["any", "even", "even"]);
        assert_eq!(winners(&[], &["any", "large"]), ["large", "even", "even"]);
    }
}
