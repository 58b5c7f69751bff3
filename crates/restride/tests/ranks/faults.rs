//! Ranks succeed or fail together.

use std::path::Path;
use std::sync::Mutex;

use restride::ErrorKind::{NotFound, Ranks, Type, Value};
use restride::dist::{self, Comm, Distribution, GridOptions, PencilOrder, Pencils};
use restride::{Error, Layout, Op, Result, View};

use crate::assert_refused;

/// Each call also shows that the communicator has outlived the refusal before it.
pub fn refusals(comm: &Comm, folder: &Path) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let (is_last, last) = (rank == size - 1, format!("rank {}", size - 1));
    let mut out = vec![7.0; 2560];
    assert_refused(comm.all_reduce_in_place(&mut out, Op::Xor), Type, &["xor", "float64"]);
    assert_refused(comm.broadcast(&mut out, size), Value, &["root"]);
    let short = vec![1.0; if is_last { 5 } else { 2560 }];
    assert_refused(comm.all_reduce(&short, &mut out, Op::Sum), Value, &[&last, "refused", "(5,)", "(2560,)"]);
    let blocked = View::new(&[0.0; 2560], &Layout::new(&[2560], if is_last { "c(block=4)" } else { "c" })?)?;
    assert_refused(comm.all_reduce(blocked, &mut out, Op::Sum), Value, &[&last, "block"]);
    assert_refused(comm.all_to_all_v_to_vec(&out, &vec![1; size]), Value, &["counts", "(2560,)"]);
    assert_refused(Distribution::new(comm, &[4, 4], GridOptions::new().grid(&[size, 2])), Value, &["grid"]);
    assert_refused(Pencils::new(comm, [4; 3], Some([2, size]), PencilOrder::Natural), Value, &["grid"]);
    assert_refused(Distribution::from_boxes(comm, &[size + 1, 1], &[rank..rank + 1, 0..1], &[0, 1]), Value, &["holes"]);

    let p = Pencils::new(comm, [4, 5, 6], None, PencilOrder::Contiguous)?;
    let (mut u, mut v) = (p.x().zeros::<u8>(&[])?, p.y().zeros(&[])?);
    assert_refused(p.z_to_y(&u, &mut v), Value, &["must be in the Z pencil", "is in the X pencil"]);
    assert_refused(u.save(folder.join("missing/u.npy")), NotFound, &["rank 0", "missing"]);
    u.local_mut().fill(2);
    u.save(folder.join("bytes.npy"))?;
    assert_refused(p.x().load::<bool>(folder.join("bytes.npy")), Type, &["uint8", "bool"]);
    assert_refused(p.x().load::<u8>(folder.join("none.npy")), NotFound, &["none.npy"]);

    if size > 1 {
        let mut longer = vec![7.0; if is_last { 5120 } else { 2560 }];
        let disagreement = comm.all_reduce_in_place(&mut longer, Op::Sum);
        let mut text = disagreement.clone().map_or_else(|error| error.to_string(), |()| String::new()).into_bytes();
        assert_refused(disagreement, Value, &[&last, "(2560,)", "(5120,)"]);
        let own = text.clone();
        comm.broadcast(&mut text, 0)?;
        assert_eq!(own, text);

        let op = if is_last { Op::Max } else { Op::Sum };
        assert_refused(comm.all_reduce_in_place(&mut out, op), Value, &["op sum", "op max"]);
        assert_refused(comm.broadcast(&mut out, rank), Value, &["root 0", "root 1"]);
        assert_refused(if is_last { comm.barrier() } else { u.fill_halo() }, Value, &["barrier", "fill_halo"]);
        // The sizes are the same, but not every byte is a bool.
        assert_refused(
            if is_last { comm.broadcast(&mut [2u8], 0) } else { comm.broadcast(&mut [true], 0) },
            Value,
            &["uint8"],
        );
        assert_refused(
            Distribution::from_boxes(comm, &[size, 1], &[0..1, 0..1], &[0, 1]),
            Value,
            &["overlaps", "[0:1, 0:1]"],
        );
    }
    assert!(out.iter().all(|&value| value == 7.0) && v.local().sum() == 0);
    comm.barrier()
}

/// Rank 2 stops in mid-run, while the others trade on a split. Gives what `run` reports, and what they saw.
fn stopping(stop: impl Fn() -> Result<()> + Sync) -> (Result<Vec<()>>, Vec<Error>) {
    let seen = Mutex::new(Vec::new());
    let outcome = dist::run(5, |comm| {
        let half = comm.split(Some(comm.rank() as i64 % 2), 0)?.unwrap();
        let mut data = vec![0u8; 1 << 20];
        for round in 0.. {
            if (comm.rank(), round) == (2, 3) {
                return stop();
            }
            half.all_reduce_in_place(&mut data, Op::Or)
                .inspect_err(|error| seen.lock().unwrap().push(error.clone()))?;
        }
        Ok(())
    });
    (outcome, seen.into_inner().unwrap())
}

#[test]
fn a_rank_that_stops_poisons_the_others_and_is_reported_first() {
    let panics = || panic!("out of particles");
    let fails = || restride::set_num_threads(0);
    let ways: [(&(dyn Fn() -> Result<()> + Sync), _, _); 3] = [
        (&panics, Ranks, "rank 2 panicked: out of particles"),
        (&fails, Value, "the thread count must be"),
        (&|| Ok(()), Ranks, "rank 2 has returned"),
    ];
    for (stop, kind, words) in ways {
        let (outcome, seen) = stopping(stop);
        assert_refused(outcome, kind, &[words]);
        assert_eq!(seen.len(), 4);
        seen.into_iter().for_each(|error| assert_refused::<()>(Err(error), Ranks, &["rank 2", words]));
    }
}

#[test]
fn a_communicator_that_outlives_its_run_refuses_instead_of_waiting() {
    assert_refused(dist::run(2, Ok::<_, Error>).unwrap()[0].barrier(), Ranks, &["rank 1 has returned"]);
    assert_refused(dist::run(0, Ok::<_, Error>), Value, &["from 1 to 4096"]);
}
