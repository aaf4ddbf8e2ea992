/* Makes the library's own calls to the system fail, and counts the blocks that it holds.

   `make stress` links with --wrap, so the library has no hook for this. Nothing here orders
   memory, which would hide races from the sanitizer. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADD(counter, amount) atomic_fetch_add_explicit(&(counter), amount, memory_order_relaxed)
#define SET(counter, value) atomic_store_explicit(&(counter), value, memory_order_relaxed)

enum { ALLOCATION, READ, THREAD, KINDS };

void *PyMem_Calloc(size_t count, size_t size);

static atomic_long calls[KINDS], first_to_fail[KINDS], last_to_fail[KINDS], failures, blocks;

/* From now, `burst` calls of this kind fail once `spared` have not. */
void faults_plan(int kind, long spared, long burst) {
    SET(last_to_fail[kind], 0);
    long made = ADD(calls[kind], 0);
    SET(first_to_fail[kind], made + spared + 1);
    SET(last_to_fail[kind], burst ? made + spared + burst : 0);
}

long faults_calls(int kind) { return ADD(calls[kind], 0); }
long faults_failures(void) { return ADD(failures, 0); }
long faults_blocks(void) { return ADD(blocks, 0); }

bool faults_is_due(int kind) {
    long call = ADD(calls[kind], 1) + 1;
    if (call < ADD(first_to_fail[kind], 0) || call > ADD(last_to_fail[kind], 0)) return false;
    ADD(failures, 1);
    errno = kind == ALLOCATION ? ENOMEM : kind == READ ? EIO : EAGAIN;
    return true;
}

static void *counted(void *block) {
    ADD(blocks, block != NULL);
    return block;
}

void *__wrap_malloc(size_t size) { return faults_is_due(ALLOCATION) ? NULL : counted(malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return faults_is_due(ALLOCATION) ? NULL : counted(calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (!block) return __wrap_malloc(size);
    return faults_is_due(ALLOCATION) ? NULL : realloc(block, size);
}

char *__wrap_strndup(const char *text, size_t size) {
    return faults_is_due(ALLOCATION) ? NULL : counted(strndup(text, size));
}

void __wrap_free(void *block) {
    ADD(blocks, -(block != NULL));
    free(block);
}

void *__wrap_mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
    return faults_is_due(ALLOCATION) ? MAP_FAILED : mmap(at, size, access, flags, file, offset);
}

void *__wrap_PyMem_Calloc(size_t count, size_t size) {
    return faults_is_due(ALLOCATION) ? NULL : PyMem_Calloc(count, size);
}

int __wrap_open(const char *path, int flags) { return faults_is_due(READ) ? -1 : open(path, flags); }

ssize_t __wrap_read(int file, void *into, size_t size) {
    return faults_is_due(READ) ? -1 : read(file, into, size);
}

ssize_t __wrap_pread(int file, void *into, size_t size, off_t offset) {
    return faults_is_due(READ) ? -1 : pread(file, into, size, offset);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument) {
    return faults_is_due(THREAD) ? EAGAIN : pthread_create(thread, attributes, body, argument);
}
