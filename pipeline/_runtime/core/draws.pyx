"""Keys for random draws, so that Python and native code draw the same values."""

import os

cimport cython
from libc.stdint cimport int64_t, uint64_t

from . cimport c

cdef extern from *:
    """
    static _Thread_local uint64_t context_storage[6];
    """
    uint64_t context_storage[6]


cdef DrawContext *current_draw_context() noexcept nogil:
    return <DrawContext *>context_storage


@cython.final
cdef class Seed:
    def __init__(self, uint64_t value, uint64_t second, uint64_t first_epoch, *,
                 bint each_epoch=True, bint salted=True):
        self.value = value
        self.second = second
        self.first_epoch = first_epoch
        self.each_epoch = each_epoch
        self.salted = salted

    cdef uint64_t key(self, const Epoch *epoch) noexcept nogil:
        cdef uint64_t key = c.pl_derive(self.value, self.second)
        if self.each_epoch:
            key = c.pl_derive(key, self.first_epoch + epoch.number)
        return c.pl_derive(key, epoch.salt) if self.salted and epoch.salt else key

    cdef uint64_t epoch_key(self, const Epoch *epoch) noexcept nogil:
        return c.pl_derive(self.first_epoch + epoch.number, epoch.salt)


def derive(uint64_t key, uint64_t part):
    return c.pl_derive(key, part)


# For draws made outside any pipeline.
cdef DrawContext _global
cdef bint _global_is_seeded = False
cdef object _global_lock = object()


def seed_global_draws(seed):
    global _global, _global_is_seeded
    cdef uint64_t key = int.from_bytes(os.urandom(8)) if seed is None else seed
    with cython.critical_section(_global_lock):
        _global, _global_is_seeded = DrawContext(True, key, 0, 0, 0, False), seed is not None


def _reseed_child():
    global _global_lock
    _global_lock = object()
    if not _global_is_seeded:
        seed_global_draws(None)


seed_global_draws(None)
os.register_at_fork(after_in_child=_reseed_child)


cdef DrawContext _take_draw() noexcept:
    cdef DrawContext *context = current_draw_context()
    if context.active:
        context.count += 1
        context.has_drawn = True
        return context[0]
    with cython.critical_section(_global_lock):
        _global.count += 1
        return _global


cdef c.pl_stream _next_stream() noexcept:
    cdef DrawContext context = _take_draw()
    return c.pl_draw_stream(context.key, context.id, context.count - 1)


def next_draw():
    """Returns the key, row id and draw number for a random kernel called from Python."""
    cdef DrawContext context = _take_draw()
    return context.key, context.id, context.count - 1


def current_row():
    """Returns the key, id and epoch key of this thread's current row, or None."""
    cdef DrawContext *context = current_draw_context()
    return (context.key, context.id, context.epoch_key) if context.active else None


def has_drawn():
    """Whether the function that this thread is running has drawn for its row."""
    return current_draw_context().has_drawn


def count():
    """How many draws this thread's current row has made."""
    return current_draw_context().count


def advance_to(uint64_t count):
    """Says that a program has drawn for this thread's current row, up to `count`."""
    cdef DrawContext *context = current_draw_context()
    context.has_drawn |= count != context.count
    context.count = count


def call_for_row(tuple row, function, tuple arguments, uint64_t first_draw=0):
    """Calls `function` with the random stream of `row`, a result of `current_row`."""
    cdef DrawContext outer = current_draw_context()[0]
    current_draw_context()[0] = DrawContext(True, row[0], row[1], row[2], first_draw, False)
    try:
        return function(*arguments)
    finally:
        outer.has_drawn |= outer.active and current_draw_context().has_drawn
        current_draw_context()[0] = outer


def unit():
    """What the `random_unit` kernel would draw, without the cost of a program."""
    cdef c.pl_stream stream = _next_stream()
    return c.pl_next_unit(&stream)


def between(int64_t low, int64_t high):
    """What the `random_below` kernel would draw."""
    cdef c.pl_stream stream = _next_stream()
    return <int64_t>(<uint64_t>low + c.pl_next_below(&stream, <uint64_t>high - <uint64_t>low + 1))
