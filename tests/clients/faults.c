/* Preloaded into a real server, to stop it at a chosen step of a commit.
 *
 * The test writes "kill N" or "full N" to the file that FAULT_PLAN names. From then on, each call that changes a
 * folder or syncs a file is a step. At step N the server gets SIGKILL, or its disk fills up: that step fails, and so
 * does every later call that needs space. The plan's first letter becomes '!' once step N has come. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int steps, planned;

/* Whether this call must fail. */
static int fails(int is_step, int needs_space) {
    char plan[32] = {0};
    int file = open(getenv("FAULT_PLAN"), O_RDWR), step = 0, failing = 0;
    if (file < 0) return 0;
    if (read(file, plan, sizeof plan - 1) > 0 && sscanf(plan, "%*s %d", &step) == 1) {
        if (atomic_exchange(&planned, step) != step) steps = 0;
        if (plan[0] == '!') {
            failing = needs_space;
        } else if (is_step && ++steps == step) {
            syscall(SYS_pwrite64, file, "!", 1, 0);
            if (plan[0] == 'k') kill(getpid(), SIGKILL);
            failing = 1;
        }
    }
    close(file);
    if (failing) errno = ENOSPC;
    return failing;
}

static int is_data_file(int file) {
    struct stat status;
    return file > STDERR_FILENO && fstat(file, &status) == 0 && S_ISREG(status.st_mode);
}

#define WRAP(type, name, failing, parameters, arguments) \
    type name parameters { return (failing) ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; }

WRAP(int, rename, fails(1, 0), (const char *from, const char *to), (from, to))
WRAP(int, unlink, fails(1, 0), (const char *path), (path))
WRAP(int, mkdir, access(path, F_OK) != 0 && fails(1, 1), (const char *path, mode_t mode), (path, mode))
WRAP(int, symlink, fails(1, 1), (const char *target, const char *path), (target, path))
WRAP(int, fsync, fails(1, 0), (int file), (file))
WRAP(int, fdatasync, fails(1, 0), (int file), (file))
WRAP(ssize_t, write, is_data_file(file) && fails(1, 1), (int file, const void *bytes, size_t count), (file, bytes, count))
WRAP(ssize_t, pwrite64, fails(0, 1), (int file, const void *bytes, size_t count, off64_t at), (file, bytes, count, at))
