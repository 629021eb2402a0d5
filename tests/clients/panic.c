/* Preloaded into a real server, to make it panic once: the first write of a Parquet file claims to have taken more
 * bytes than it was given, and Rust's standard library then slices past the end of its buffer. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_flag done = ATOMIC_FLAG_INIT;

ssize_t write(int file, const void *bytes, size_t count) {
    if (count >= 4 && memcmp(bytes, "PAR1", 4) == 0 && !atomic_flag_test_and_set(&done)) return count + 1;
    return syscall(SYS_write, file, bytes, count);
}
