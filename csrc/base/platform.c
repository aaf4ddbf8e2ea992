#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000000000, HUGE_PAGE = 2 << 20, STACK_BYTES = 8 << 20 };

static struct timespec to_timespec(int64_t nanoseconds) {
    return (struct timespec){.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

int64_t pl_now(void) { return read_clock(CLOCK_MONOTONIC); }

int64_t pl_now_coarsely(void) {
#ifdef CLOCK_MONOTONIC_COARSE
    return read_clock(CLOCK_MONOTONIC_COARSE);
#else
    return pl_now();
#endif
}

int64_t pl_thread_cpu(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

int64_t pl_process_cpu(void) { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

int64_t pl_thread_blocks(void) {
#ifdef RUSAGE_THREAD
    struct rusage usage;
    if (!getrusage(RUSAGE_THREAD, &usage)) return usage.ru_nvcsw;
#endif
    return pl_now();
}

void pl_sleep(int64_t nanoseconds) {
    struct timespec span = to_timespec(nanoseconds);
    nanosleep(&span, NULL);
}

void pl_condition_init(pl_condition *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifndef __APPLE__
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void pl_wait_for(pl_condition *condition, pl_mutex *mutex, int64_t nanoseconds) {
#ifdef __APPLE__
    struct timespec span = to_timespec(nanoseconds);
    pthread_cond_timedwait_relative_np(condition, mutex, &span);
#else
    struct timespec deadline = to_timespec(pl_now() + nanoseconds);
    pthread_cond_timedwait(condition, mutex, &deadline);
#endif
}

bool pl_thread_start(void *(*body)(void *), void *argument) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* Faults must still reach faulthandler, and profilers their timer. */
    const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) sigdelset(&blocked, kept[i]);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !failure;
}

#ifdef __linux__
static atomic_bool cores[CPU_SETSIZE];

void pl_threads_add_core(int core) {
    if (core >= 0 && core < CPU_SETSIZE) cores[core] = true;
}

void pl_thread_take_cores(void) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (cores[core]) CPU_SET(core, &set);
    if (CPU_COUNT(&set)) sched_setaffinity(0, sizeof set, &set);
}
#else
void pl_threads_add_core(int core) { (void)core; }
void pl_thread_take_cores(void) {}
#endif

uintptr_t pl_thread_identity(void) { return (uintptr_t)pthread_self(); }

void pl_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

void *pl_pages_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
    if (size >= 2 * HUGE_PAGE) madvise(pages, size, MADV_HUGEPAGE);
#endif
    return pages;
}

void pl_pages_unmap(void *pages, size_t size) { munmap(pages, size); }

static bool may_be_in_scheme(char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '+' || c == '-' || c == '_';
}

bool pl_is_url(const char *path, size_t path_size) {
    size_t end = 0;
    for (size_t start = 0;; start = end += 2) { /* a chain, as in simplecache::s3:// */
        while (end < path_size && may_be_in_scheme(path[end])) end++;
        if (end == start) return false;
        if (path_size - end < 3 || memcmp(path + end, "::", 2)) break;
    }
    return path_size - end >= 3 && !memcmp(path + end, "://", 3);
}

bool pl_is_stream(const char *path, size_t path_size) {
    char *name = path_size ? strndup(path, path_size) : NULL;
    struct stat status;
    bool found = name && !stat(name, &status);
    free(name);
    return found && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

int pl_file_open(const char *path, size_t path_size, int64_t *size) {
    char terminated[PATH_MAX];
    if (path_size >= sizeof terminated) return errno = ENAMETOOLONG, -1;
    if (!path_size) return errno = ENOENT, -1;
    if (memchr(path, 0, path_size)) return errno = EINVAL, -1;
    memcpy(terminated, path, path_size);
    terminated[path_size] = 0;

    int file;
    do file = open(terminated, O_RDONLY | O_CLOEXEC);
    while (file < 0 && errno == EINTR);
    if (file < 0) return -1;
    struct stat status;
    int failure = fstat(file, &status) ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
    if (failure) {
        close(file);
        return errno = failure, -1;
    }
    *size = S_ISREG(status.st_mode) ? status.st_size : -1;
    return file;
}

int64_t pl_file_read(int file, void *into, size_t size) {
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(file, (char *)into + done, PL_MIN(size - done, (size_t)1 << 30));
        if (got == 0) break;
        if (got > 0) done += (size_t)got;
        else if (errno != EINTR) return -1;
    }
    return (int64_t)done;
}

static int transfer(int file, char *data, size_t size, int64_t offset, bool writing) {
    while (size) {
        size_t most = PL_MIN(size, (size_t)1 << 30);
        ssize_t done = writing ? pwrite(file, data, most, offset) : pread(file, data, most, offset);
        if (done == 0) return errno = EIO, -1;
        if (done < 0 && errno != EINTR) return -1;
        if (done > 0) data += done, size -= (size_t)done, offset += done;
    }
    return 0;
}

int pl_file_read_at(int file, void *into, size_t size, int64_t offset) {
    return transfer(file, into, size, offset, false);
}

bool pl_file_read_cached(int file, void *into, size_t size, int64_t offset) {
#ifdef RWF_NOWAIT
    return preadv2(file, &(struct iovec){into, size}, 1, offset, RWF_NOWAIT) == (ssize_t)size;
#else
    return (void)file, (void)into, (void)size, (void)offset, false;
#endif
}

int pl_file_write_at(int file, const void *from, size_t size, int64_t offset) {
    return transfer(file, (char *)from, size, offset, true);
}

int pl_file_advance(int file, int64_t bytes) { return lseek(file, bytes, SEEK_CUR) < 0 ? -1 : 0; }

void pl_file_close(int file) { close(file); }
