"""Stacks rows natively where it can. Python handles the rest, and produces the errors."""

from functools import partial

from pipeline._base.errors import locate

cimport cython
from libc.stdint cimport int64_t

from . cimport c
from .export cimport export_row
from .layout_plans cimport LayoutPlans
from .run cimport Run
from .writer cimport Writer, new_writer


def _describe(Run run, list origins, index):
    return run.describe(origins[index]) or f"element {index} of the batch"


@cython.final
@cython.no_gc_clear
cdef class Stacker:
    """`in_python(elements, describe)` is the fallback. With `padding`, it also gets `open_size`."""

    def __init__(self, Run run not None, str label, in_python, LayoutPlans padding=None, *,
                 bint is_native=True):
        self.run, self.label, self.in_python = run, label, in_python
        self.padding, self.is_native = padding, is_native

    @property
    def pads(self):
        return self.padding is not None

    cdef void stack(self, c.pl_builder *output, c.pl_chunk *pieces, int64_t size,
                    int64_t open_size) noexcept nogil:
        cdef c.pl_chunk *one
        if self.padding is None and self._stack_natively(output, pieces, size, open_size):
            return
        while pieces and not output.failed and not c.pl_run_is_cancelled(&self.run.shared):
            one = c.pl_take_front(&pieces, size)
            if not one:
                output.failed = True
            elif not self._stack_natively(output, one, size, open_size):
                self._stack_in_python(output, one, open_size)
                c.pl_chunk_free(one)
        c.pl_chunk_free(pieces)

    cdef bint _stack_natively(self, c.pl_builder *output, c.pl_chunk *pieces, int64_t size,
                              int64_t open_size) noexcept nogil:
        cdef c.pl_deferred work = c.pl_deferred(pieces, NULL, open_size, NULL)
        cdef const void *layout = pieces.layout
        if not self.is_native or (self.padding is None and not c.pl_can_stack(pieces)):
            return False
        if self.padding is not None:
            if not self.padding.look_up(&layout):
                c.pl_chunk_free(pieces)
                return True
            work.targets, work.fills = self.padding.plan.numbers, self.padding.plan.constants
            if self.padding.plan.refusal or not c.pl_can_pad(pieces, work.targets, open_size):
                return False
        if self.defers and c.pl_chunk_total_rows(pieces) == size:
            c.pl_builder_append(output, c.pl_defer(work))
            return True
        if work.targets:
            c.pl_builder_append(output, c.pl_pad(pieces, work.targets, open_size, work.fills))
        else:
            c.pl_builder_append(output, c.pl_stack(pieces, size))
        c.pl_chunk_free(pieces)
        return True

    cdef void _stack_in_python(self, c.pl_builder *output, const c.pl_chunk *pieces,
                               int64_t open_size) noexcept with gil:
        cdef Writer writer
        cdef c.pl_tag tag = c.pl_chunk_tag(pieces, 0)
        try:
            writer = new_writer(self.run.layouts, 1)
            elements, origins = [], []
            while pieces:
                for row in range(pieces.rows):
                    elements.append(export_row(pieces, row, True))
                    origins.append(c.pl_chunk_tag(pieces, row).origin)
                pieces = pieces.next
            extra = () if self.padding is None else (open_size,)
            try:
                describe = partial(_describe, self.run, origins)
                writer.add(self.in_python(elements, describe, *extra), tag)
            except Exception as error:
                writer.add_error(locate(error, self.label, None).with_traceback(None), tag)
            c.pl_builder_append(output, writer.finish())
        except BaseException as failure:
            self.run.abort(failure)
