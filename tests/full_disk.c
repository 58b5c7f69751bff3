/* Preloaded, this lets a process write ROOM bytes at offsets. Then the disk is full, or with DIE the process is killed. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long written;

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    if ((written += count) <= atol(getenv("ROOM")))
        return syscall(SYS_pwrite64, file, bytes, count, offset);
    if (getenv("DIE"))
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}
