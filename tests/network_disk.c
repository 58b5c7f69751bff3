/* Preloaded, this gives a local folder the habits of NFS, with each process as a machine of its own.
 *
 * LOCAL        There are unnamed files. Otherwise there are none.
 * ELSEWHERE    Each process also reports a machine of its own.
 * LATE_ERROR   "close" or "fsync": that call alone reports that the data were lost.
 * NOT_THERE    Only rank 0 may look up a name that ends so, since NFS would remember that it is missing.
 * SIGNAL       A write sends the process this signal.
 * STALL        A write then never ends.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };
static _Atomic ino_t written;
/* The first page of the output. A client that believes it knows a whole page sends all of it with any write there. */
static char page[PAGE];
static int is_known, is_dirty;

static struct stat status_of(int file) {
    struct stat status = {0};
    syscall(SYS_fstat, file, &status);
    return status;
}

static void look_up(const char *path) {
    const char *name = getenv("NOT_THERE"), *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (name && path && rank && atoi(rank) > 0 && strlen(path) >= strlen(name) && !strcmp(path + strlen(path) - strlen(name), name)) {
        fprintf(stderr, "rank %s looked up %s\n", rank, path);
        abort();
    }
}

static int is_output(int file) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    syscall(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    return strstr(path, "/.restride-") || strstr(path, "/#");
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    look_up(path);
    return syscall(SYS_statx, folder, path, flags, mask, status);
}

int open64(const char *path, int flags, ...) {
    look_up(path);
    if ((flags & O_TMPFILE) == O_TMPFILE && !getenv("LOCAL"))
        return errno = EOPNOTSUPP, -1;
    if (getenv("ELSEWHERE") && strstr(path, "/boot_id"))
        path = "/proc/sys/kernel/random/uuid";
    return syscall(SYS_openat, AT_FDCWD, path, flags, 0666);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    if (!is_output(file))
        return syscall(SYS_pwrite64, file, bytes, count, offset);
    if (getenv("SIGNAL"))
        kill(getpid(), atoi(getenv("SIGNAL")));
    /* This also gives another thread the time to handle the signal. */
    for (int waits = 0; getenv("STALL") || (getenv("SIGNAL") && waits < 1); waits++)
        usleep(100000);
    written = status_of(file).st_ino;
    if (offset < PAGE && getenv("OMPI_COMM_WORLD_RANK")) {
        /* A write into an empty file makes the page known, and so does one to a file that is open for reading too. */
        is_known = is_known || status_of(file).st_size == 0 || syscall(SYS_pread64, file, page, PAGE, 0) >= 0;
        is_dirty = is_known;
        memcpy(page + offset, bytes, count < PAGE - offset ? count : PAGE - offset);
    }
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (!is_output(file))
        return syscall(SYS_write, file, bytes, count);
    return pwrite64(file, bytes, count, lseek(file, count, SEEK_CUR) - count);
}

static int report(int file, const char *call) {
    const char *failing = getenv("LATE_ERROR");
    return failing && !strcmp(failing, call) && written && status_of(file).st_ino == written ? errno = EDQUOT, -1 : 0;
}

int fsync(int file) {
    off_t size = status_of(file).st_size;
    if (is_dirty && is_output(file)) {
        /* This machine is the last to send its page. */
        usleep(300000);
        syscall(SYS_pwrite64, file, page, size < PAGE ? size : PAGE, 0);
        is_dirty = 0;
    }
    return report(file, "fsync");
}

int fdatasync(int file) { return fsync(file); }

int close(int file) {
    int failed = report(file, "close");
    return syscall(SYS_close, file) | failed;
}
