//! Starts this test again under `mpirun`, where each process is a rank.
//!
//! In-process ranks take the same packed path at every count, so MPI itself needs only a few.

use std::process::Command;

use restride::dist::Comm;

const FOLDER: &str = "RESTRIDE_TEST_FOLDER";

fn on_mpi_ranks(test: &str, transport: &str, rank_counts: &[usize]) {
    if let Some(folder) = std::env::var_os(FOLDER) {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
        // The others would wait for ever for a rank that has panicked.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        let comm = Comm::from_mpi(&universe.world()).unwrap();
        crate::suite(&comm, folder.as_ref()).unwrap();
        if mpi::environment::threading_support() < mpi::Threading::Multiple {
            let elsewhere = std::thread::scope(|scope| scope.spawn(|| comm.barrier()).join().unwrap());
            crate::assert_refused(elsewhere, restride::ErrorKind::Ranks, &["another thread"]);
        }
        std::fs::write(format!("{}/passed-{}", folder.display(), comm.rank()), "").unwrap();
        drop(universe);
        return crate::assert_refused(comm.barrier(), restride::ErrorKind::Ranks, &["finalized"]);
    }
    for &ranks in rank_counts {
        let folder = tempfile::tempdir().unwrap();
        let done = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/mpirun.sh"))
            .args([transport, &ranks.to_string()])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", test, "--nocapture"])
            .env(FOLDER, folder.path())
            .output()
            .unwrap();
        let all_passed = (0..ranks).all(|rank| folder.path().join(format!("passed-{rank}")).exists());
        assert!(done.status.success() && all_passed, "{ranks} ranks: {}", String::from_utf8_lossy(&done.stderr));
    }
}

#[test]
fn over_shared_memory() {
    on_mpi_ranks("mpirun::over_shared_memory", "vader", &[1, 4]);
}

#[test]
fn over_tcp() {
    on_mpi_ranks("mpirun::over_tcp", "tcp", &[3]);
}
