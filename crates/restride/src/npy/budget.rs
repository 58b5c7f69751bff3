//! How much memory the buffers of a file's copy get by default.

use std::path::Path;

/// More makes the runs no longer than matters.
const MOST_BYTES: u64 = 1 << 30;

/// A quarter of what this process may use.
pub(super) fn default_bytes() -> usize {
    // A group's cached files count as used, so its limit is the better guide.
    let limit = cgroup_limit(Path::new("/")).unwrap_or(u64::MAX);
    // Login nodes of clusters often cap a process's address space.
    #[cfg(target_os = "linux")]
    let limit = limit.min(rustix::process::getrlimit(rustix::process::Resource::As).current.unwrap_or(u64::MAX));
    (crate::machine::available_memory().min(limit) / 4).min(MOST_BYTES) as usize
}

/// The lowest memory limit of this process's control group and of those above it, in either version of cgroups.
///
/// Slurm and systemd limit groups below the root.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let groups = std::fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read =
            |group: &Path| std::fs::read_to_string(root.join(mount).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_among(groups: &str, limits: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let limits = limits.iter().map(|&(path, text)| (format!("sys/fs/cgroup/{path}"), text));
        for (path, text) in limits.chain([("proc/self/cgroup".to_owned(), groups)]) {
            std::fs::create_dir_all(root.path().join(&path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), format!("{text}\n")).unwrap();
        }
        cgroup_limit(root.path())
    }

    #[test]
    fn the_lowest_limit_above_a_process_holds() {
        let job =
            [("slurm/job_7/step_0/memory.max", "max"), ("slurm/job_7/memory.max", "500"), ("slurm/memory.max", "900")];
        assert_eq!(limit_among("0::/slurm/job_7/step_0", &job), Some(500));
        assert_eq!(limit_among("0::/slurm/job_8", &job), Some(900));
        assert_eq!(limit_among("0::/user.slice", &job), None);

        let old = [("memory/job:7/memory.limit_in_bytes", "300"), ("memory/memory.limit_in_bytes", "800")];
        assert_eq!(limit_among("5:cpu,cpuacct:/\n4:memory:/job:7\n0::/", &old), Some(300));
        // A container sees its own group as the root, but may be told the host's name for it.
        assert_eq!(limit_among("4:memory:/docker/1f", &old), Some(800));
    }
}
