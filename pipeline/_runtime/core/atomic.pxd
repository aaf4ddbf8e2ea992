# Atomic access to plain fields of Cython classes.
from libc.stdint cimport int64_t


cdef extern from * nogil:
    """
    #define load_relaxed(at) __atomic_load_n(at, __ATOMIC_RELAXED)
    #define add_relaxed(at, amount) __atomic_fetch_add(at, amount, __ATOMIC_RELAXED)
    #define add_ordered(at, amount) __atomic_add_fetch(at, amount, __ATOMIC_SEQ_CST)
    #define load_pointer(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
    #define store_pointer(at, pointer) __atomic_store_n(at, pointer, __ATOMIC_SEQ_CST)
    """
    int64_t load_relaxed(int64_t *at)
    int64_t add_relaxed(int64_t *at, int64_t amount)
    # Returns the sum.
    int64_t add_ordered(int64_t *at, int64_t amount)
    void *load_pointer(void **at)
    void store_pointer(void **at, void *pointer)
