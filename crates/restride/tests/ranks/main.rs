//! One suite of checks, on in-process ranks that copy directly or pack, and on the ranks of `mpirun`.

mod arrays;
mod collectives;
mod faults;
mod halos;
#[cfg(feature = "mpi")]
mod mpirun;
mod transforms;

use std::num::NonZero;
use std::path::Path;

use restride::dist::Comm;
use restride::unstable::{Settings, run_with};
use restride::{ErrorKind, Result};

const RANK_COUNTS: [usize; 6] = [1, 2, 3, 4, 7, 8];

/// Every rank sees the same `folder`.
fn suite(comm: &Comm, folder: &Path) -> Result<()> {
    collectives::moves(comm)?;
    collectives::folds(comm)?;
    collectives::rows(comm)?;
    collectives::splits(comm)?;
    arrays::redistributions(comm)?;
    arrays::pencils(comm)?;
    arrays::totals(comm)?;
    arrays::files(comm, folder)?;
    halos::filled_and_folded(comm)?;
    transforms::match_a_direct_sum(comm)?;
    faults::refusals(comm, folder)
}

fn in_process(settings: Settings) {
    for ranks in RANK_COUNTS {
        let folder = tempfile::tempdir().unwrap();
        run_with(ranks, settings, |comm| suite(&comm, folder.path())).unwrap();
    }
}

#[test]
fn ranks_that_copy_directly() {
    in_process(Settings::default());
}

#[test]
fn ranks_that_pack() {
    in_process(Settings { packs: true, ..Settings::default() });
}

/// Small chunks give small arrays the many steps of large ones.
#[test]
fn ranks_that_pack_small_chunks() {
    in_process(Settings { packs: true, chunk_lines: NonZero::new(16).unwrap(), ..Settings::default() });
}

#[test]
fn elements_larger_than_a_chunk_are_cut_up() {
    let of_rank =
        |rank: usize| [0, 1, 2].map(|row| std::array::from_fn::<u8, 200, _>(|at| (at * 7 + row + rank) as u8));
    let settings = Settings { packs: true, chunk_lines: NonZero::<u16>::MIN, ..Settings::default() };
    let gathered = run_with(2, settings, |comm| {
        let mut all = ndarray::Array2::from_elem((2, 3), [0; 200]);
        comm.all_gather(&of_rank(comm.rank()), &mut all).map(|()| all)
    });
    assert_eq!(gathered.unwrap(), [(); 2].map(|()| ndarray::arr2(&[of_rank(0), of_rank(1)])));
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = outcome else { panic!("a call that should say {words:?} was not refused") };
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error:?}");
}
