//! Communicators and their collectives.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::Order;
use restride::dist::Comm;
use restride::unstable::{self, Collective, Member, Rows, Settings};

use super::mpi4py::Mpi4py;
use super::{NdArray, destination, source, together};
use crate::arguments::{Count, Counts};
use crate::array::Array;
use crate::errors::{OrRaise, kind_of};

/// In-process ranks, whose threads Python starts.
#[pyclass(frozen, module = "restride._native")]
pub struct Team(Arc<unstable::Team>, Mutex<Vec<Option<Member>>>);

#[pymethods]
impl Team {
    #[new]
    fn new(n: Count, packs: bool) -> PyResult<Self> {
        let settings = Settings { packs, may_share_memory: true, ..Settings::default() };
        let (team, members) = unstable::new_team(n.0, settings).or_raise()?;
        Ok(Self(team, Mutex::new(members.into_iter().map(Some).collect())))
    }

    fn enter(&self, rank: usize) -> PyResult<Ranks> {
        let member = self.1.lock().unwrap_or_else(PoisonError::into_inner).get_mut(rank).and_then(Option::take);
        let member =
            member.ok_or_else(|| PyValueError::new_err(format!("the team has no rank {rank} that is yet to enter")))?;
        Ok(Ranks(member.enter()))
    }

    fn leave(&self, rank: usize) {
        self.0.leave(rank);
    }

    fn poison(&self, cause: &str) -> bool {
        self.0.poison(cause)
    }

    fn check(&self) -> PyResult<()> {
        self.0.check().or_raise()
    }
}

/// A communicator.
#[pyclass(frozen, module = "restride._native")]
pub struct Ranks(pub(super) Comm);

#[pymethods]
impl Ranks {
    #[staticmethod]
    fn from_mpi4py(comm: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (network, rank, size) = Mpi4py::duplicate(comm)?;
        together(comm.py(), || unstable::connect(network, rank, size)).map(Self)
    }

    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn barrier(&self, py: Python<'_>) -> PyResult<()> {
        together(py, || self.0.barrier())
    }

    fn split(&self, py: Python<'_>, color: Option<i64>, key: i64) -> PyResult<Option<Self>> {
        Ok(together(py, || self.0.split(color, key))?.map(Self))
    }

    /// Takes this rank's part in a call that has raised `cause`, and raises what all ranks get.
    fn refuse(&self, call: &str, cause: &Bound<'_, PyAny>) -> PyResult<()> {
        let (kind, reason) = (kind_of(cause), cause.to_string());
        together(cause.py(), || Err(unstable::refuse(&self.0, call, kind, reason)))
    }

    fn announce(&self, py: Python<'_>, call: &str, root: Count, news: &[u8]) -> PyResult<Vec<u8>> {
        together(py, || unstable::announce(&self.0, call, root.0, news))
    }

    fn collective(
        &self,
        py: Python<'_>,
        name: &str,
        op: &str,
        root: Count,
        src: Option<NdArray<'_>>,
        dst: Option<NdArray<'_>>,
    ) -> PyResult<()> {
        let (op, root) = (op.parse().or_raise()?, root.0);
        let call = match name {
            "all_reduce" => Collective::AllReduce(op),
            "reduce" => Collective::Reduce(op, root),
            "reduce_scatter" => Collective::ReduceScatter(op),
            "broadcast" => Collective::Broadcast(root),
            "scatter" => Collective::Scatter(root),
            "gather" => Collective::Gather(root),
            "all_gather" => Collective::AllGather,
            "all_to_all" => Collective::AllToAll,
            _ => return Err(PyValueError::new_err(format!("there is no collective {name:?}"))),
        };
        let to = dst.as_ref().map(|dst| destination(dst, "out")).transpose()?;
        let from = src.as_ref().map(source).transpose()?;
        // SAFETY: the arrays are held, and the team knows that ranks may share memory.
        together(py, || unsafe { call.run(&self.0, [from.as_ref(), to.as_ref()]) })
    }

    fn all_to_all_v<'py>(
        &self,
        src: NdArray<'py>,
        counts: Counts,
        dst: Option<NdArray<'py>>,
    ) -> PyResult<(NdArray<'py>, Vec<usize>)> {
        let (py, from) = (src.py(), source(&src)?);
        let rows = together(py, || Rows::announce(&self.0, from, &counts.0))?;
        let dst = dst.map_or_else(|| Array::empty(&rows.shape(), &src.dtype(), Order::C).map(|dst| dst.object), Ok)?;
        let to = destination(&dst, "out")?;
        // SAFETY: as in `collective`.
        together(py, || unsafe { rows.deliver(&self.0, &to) })?;
        Ok((dst, rows.counts().to_vec()))
    }
}
