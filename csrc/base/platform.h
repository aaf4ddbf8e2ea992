/* Everything that the rest of the C code needs from the operating system. */
#ifndef PL_PLATFORM_H
#define PL_PLATFORM_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PL_PRINTF(format_at) __attribute__((format(printf, format_at, format_at + 1)))
#define PL_MICROSECOND INT64_C(1000)
#define PL_MILLISECOND INT64_C(1000000)

typedef pthread_mutex_t pl_mutex;
typedef pthread_cond_t pl_condition;
#define PL_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER

static inline void pl_mutex_init(pl_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static inline void pl_mutex_destroy(pl_mutex *mutex) { pthread_mutex_destroy(mutex); }
static inline void pl_lock(pl_mutex *mutex) { pthread_mutex_lock(mutex); }
static inline void pl_unlock(pl_mutex *mutex) { pthread_mutex_unlock(mutex); }

void pl_condition_init(pl_condition *condition);
static inline void pl_condition_destroy(pl_condition *c) { pthread_cond_destroy(c); }
static inline void pl_wake_one(pl_condition *c) { pthread_cond_signal(c); }
static inline void pl_wake_all(pl_condition *c) { pthread_cond_broadcast(c); }
static inline void pl_wait(pl_condition *c, pl_mutex *mutex) { pthread_cond_wait(c, mutex); }
void pl_wait_for(pl_condition *condition, pl_mutex *mutex, int64_t nanoseconds);

/* Starts a detached thread that leaves signals to the others. */
bool pl_thread_start(void *(*body)(void *), void *argument);
/* Sets the affinity of our threads, in case a library pinned their parent thread to one core.
   `pl_thread_take_cores` lets the calling thread run on all the added cores. */
void pl_threads_add_core(int core);
void pl_thread_take_cores(void);
/* Differs between any two live threads, and is never 0. */
uintptr_t pl_thread_identity(void);
void pl_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Monotonic nanoseconds. */
int64_t pl_now(void);
/* A cheaper monotonic clock, which ticks only every few milliseconds. */
int64_t pl_now_coarsely(void);
/* CPU time of this thread, in nanoseconds. */
int64_t pl_thread_cpu(void);
/* CPU time of the process, in nanoseconds. */
int64_t pl_process_cpu(void);
/* Counts this thread's voluntary context switches. Without that count, it changes on every call. */
int64_t pl_thread_blocks(void);
#ifdef __linux__
enum { PL_COUNTS_BLOCKS = 1 };
#else
enum { PL_COUNTS_BLOCKS = 0 };
#endif

/* A signal may cut it short. */
void pl_sleep(int64_t nanoseconds);

void *pl_pages_map(size_t size);
void pl_pages_unmap(void *pages, size_t size);

/* True if the path starts with a scheme, or a chain of schemes, and "://". */
bool pl_is_url(const char *path, size_t path_size);

/* True for a pipe or a device, which cannot be opened again and read from its start. */
bool pl_is_stream(const char *path, size_t path_size);

/* These return -1 and set errno on failure. `size` is -1 for a pipe or a device. */
int pl_file_open(const char *path, size_t path_size, int64_t *size);
/* Returns less than `size` only at the end of the file. */
int64_t pl_file_read(int file, void *into, size_t size);
int pl_file_read_at(int file, void *into, size_t size, int64_t offset);
/* False, and at once, unless all of it is in the page cache and the system can tell so. */
bool pl_file_read_cached(int file, void *into, size_t size, int64_t offset);
int pl_file_write_at(int file, const void *from, size_t size, int64_t offset);
int pl_file_advance(int file, int64_t bytes);
void pl_file_close(int file);

#endif
