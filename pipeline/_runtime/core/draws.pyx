"""Keys for random draws, so that Python and native code draw the same values."""

import os

cimport cython
from libc.stdint cimport int64_t, uint64_t

from . cimport c

cdef extern from *:
    """
    static _Thread_local uint64_t drawing_storage[6];
    """
    uint64_t drawing_storage[6]


cdef Drawing *current_drawing() noexcept nogil:
    return <Drawing *>drawing_storage


@cython.final
cdef class Seed:
    def __init__(self, uint64_t value, uint64_t second, uint64_t first_epoch, *,
                 bint each_epoch=True, bint salted=True):
        self.value = value
        self.second = second
        self.first_epoch = first_epoch
        self.each_epoch = each_epoch
        self.salted = salted

    cdef uint64_t key(self, const Pass *at) noexcept nogil:
        cdef uint64_t key = c.pl_derive(self.value, self.second)
        if self.each_epoch:
            key = c.pl_derive(key, self.first_epoch + at.number)
        return c.pl_derive(key, at.salt) if self.salted and at.salt else key

    cdef uint64_t epoch_key(self, const Pass *at) noexcept nogil:
        return c.pl_derive(self.first_epoch + at.number, at.salt)


def derive(uint64_t key, uint64_t part):
    return c.pl_derive(key, part)


# For draws made outside any pipeline.
cdef Drawing _loose
cdef bint _loose_is_seeded = False
cdef object _loose_guard = object()


def seed_loose_draws(seed):
    global _loose, _loose_is_seeded
    cdef uint64_t key = int.from_bytes(os.urandom(8)) if seed is None else seed
    with cython.critical_section(_loose_guard):
        _loose, _loose_is_seeded = Drawing(True, key, 0, 0, 0, False), seed is not None


def _reseed_child():
    global _loose_guard
    _loose_guard = object()
    if not _loose_is_seeded:
        seed_loose_draws(None)


seed_loose_draws(None)
os.register_at_fork(after_in_child=_reseed_child)


cdef Drawing _take_draw() noexcept:
    cdef Drawing *drawing = current_drawing()
    if drawing.active:
        drawing.count += 1
        drawing.has_drawn = True
        return drawing[0]
    with cython.critical_section(_loose_guard):
        _loose.count += 1
        return _loose


cdef c.pl_stream _next_stream() noexcept:
    cdef Drawing drawing = _take_draw()
    return c.pl_draw_stream(drawing.key, drawing.id, drawing.count - 1)


def next_draw():
    """The key, the row's id and the draw's number, for a random kernel called from Python."""
    cdef Drawing drawing = _take_draw()
    return drawing.key, drawing.id, drawing.count - 1


def current_row():
    """The key, id and epoch's key of the row that this thread is working on, if any."""
    cdef Drawing *drawing = current_drawing()
    return (drawing.key, drawing.id, drawing.epoch_key) if drawing.active else None


def has_drawn():
    """Whether the function that this thread is running has drawn for its row."""
    return current_drawing().has_drawn


def call_for_row(tuple row, function, tuple arguments, uint64_t first_draw=0):
    """With the draws of `row`, which is as `current_row` gives it."""
    cdef Drawing outer = current_drawing()[0]
    current_drawing()[0] = Drawing(True, row[0], row[1], row[2], first_draw, False)
    try:
        return function(*arguments)
    finally:
        outer.has_drawn |= outer.active and current_drawing().has_drawn
        current_drawing()[0] = outer


def unit():
    """What the `random_unit` kernel would draw, without the cost of a program."""
    cdef c.pl_stream stream = _next_stream()
    return c.pl_next_unit(&stream)


def between(int64_t low, int64_t high):
    """What the `random_below` kernel would draw."""
    cdef c.pl_stream stream = _next_stream()
    return <int64_t>(<uint64_t>low + c.pl_next_below(&stream, <uint64_t>high - <uint64_t>low + 1))
