"""A compiled function, and the addresses that its code is made of."""

from .callback import Callback
from .leaves import kind_of

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free

from . cimport c
from .export cimport export_row
from .run cimport exception_from, run_pending_decrefs
from .structure cimport Layout
from .writer cimport chunk_of_constants

cnp.import_array()
cnp.import_ufunc()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArray_ArrFuncs:
        void *sort[3]
        void *argsort[3]
        void *argmax
        void *argmin
    PyArray_ArrFuncs *PyDataType_GetArrFuncs(cnp.dtype dtype)
    enum: NPY_QUICKSORT, NPY_STABLESORT

CALL, BRANCH, RETURN, RAISE = c.PL_CALL, c.PL_BRANCH, c.PL_RETURN, c.PL_RAISE
DROP, FREE, SWITCH, YIELD = c.PL_DROP, c.PL_FREE, c.PL_SWITCH, c.PL_YIELD
#: The instructions of csrc/program/loop.h, by name.
LOOP_OPCODES = {name: number for number, name in enumerate(c.PL_LOOP_NAMES.decode().split())}
HAS_START, HAS_STOP, HAS_STEP = c.PL_HAS_START, c.PL_HAS_STOP, c.PL_HAS_STEP
INTEGER, NEW_AXIS = c.PL_INTEGER, c.PL_NEW_AXIS
MOST_OPERANDS = c.PL_MOST_OPERANDS
ITEM_SIZE = sizeof(c.pl_item)


@cython.final
cdef class RowIndex:
    """Where the rows of JPEGs start. csrc/codecs/jpeg/row_index.h describes it."""

    cdef c.pl_row_index *native

    def __cinit__(self):
        self.native = c.pl_row_index_new()
        if not self.native:
            raise MemoryError

    def __dealloc__(self):
        c.pl_row_index_free(self.native)

    def __reduce__(self):
        return RowIndex, ()

    def limit(self, int64_t size):
        c.pl_row_index_limit(self.native, size)

    @property
    def size(self):
        return c.pl_row_index_bytes(self.native)

    @property
    def hits(self):
        return c.pl_row_index_hits(self.native)


@cython.final
@cython.no_gc_clear
cdef class Program:
    """`code` is described in csrc/program/executor.h. A size of -1 in `input_shapes` is any."""

    def __init__(self, const int64_t[::1] code, int registers, list constants,
                 Layout input_layout not None, list input_shapes, Layout output_layout not None,
                 pointed_at, RowIndex row_index=None):
        self.kept = (code, input_layout, output_layout, pointed_at, row_index)
        self.calls_python = bool(self.callbacks)
        self.constants = chunk_of_constants(constants)
        self.expected = c.pl_chunk_new(<void *>input_layout, len(input_shapes), 0)
        self.native.outputs = len(output_layout.dtypes)
        self.native.guesses = <c.pl_shape_guess *>calloc(self.native.outputs + 1,
                                                         sizeof(c.pl_shape_guess))
        if not self.expected or not self.native.guesses:
            raise MemoryError
        for i, shape in enumerate(input_shapes):
            self.expected.columns[<int>i].type.rank = len(shape)
            for axis, size in enumerate(shape):
                self.expected.columns[<int>i].dense.shape[<int>axis] = size
        self.native.code = <const c.pl_word *>&code[0]
        self.native.layout = <void *>output_layout
        self.native.inputs = len(input_shapes)
        self.native.registers = registers
        self.native.row_index = NULL if row_index is None else row_index.native
        self.native.constants = self.constants

    def __dealloc__(self):
        c.pl_chunk_free(self.constants)
        c.pl_chunk_free(self.expected)
        free(self.native.guesses)

    @property
    def layout(self):
        return <Layout>self.native.layout

    @property
    def address(self):
        return <uintptr_t>&self.native

    @property
    def callbacks(self):
        """The Python functions that it calls, itself or through an inner program."""
        found = []
        for thing in self.kept[3]:
            if isinstance(thing, Program):
                found += thing.callbacks
            elif isinstance(thing, Callback):
                found.append(thing)
        return found

    cdef bint accepts(self, const c.pl_chunk *chunk) noexcept nogil:
        if not c.pl_chunk_matches(self.expected, chunk):
            return False
        cdef const c.pl_column *column
        cdef int64_t row, size
        cdef int i, axis
        for i in range(chunk.width):
            column = chunk.columns + i
            for axis in range(column.type.rank):
                size = self.expected.columns[i].dense.shape[axis]
                for row in range(0 if size < 0 else chunk.rows if column.cells else 1):
                    if c.pl_cell_view(column, row).shape[axis] != size:
                        return False
        return True

    def run_once(self, uint64_t key, uint64_t row_id):
        """Runs a program whose inputs are all constants, and returns its result."""
        cdef c.pl_error error
        cdef c.pl_chunk *result
        cdef uint8_t failed = 0
        self.expected.rows = 1
        self.expected.first.id = row_id
        c.pl_error_set(&error, c.PL_VALUE_ERROR, "an argument is out of range")
        with nogil:
            result = c.pl_program_run(&self.native, self.expected, &key, NULL, &failed, &error,
                                      NULL)
        run_pending_decrefs()
        if not result:
            raise MemoryError
        try:
            if failed:
                raise exception_from(&error)
            return export_row(result, 0, True)
        finally:
            c.pl_chunk_free(result)


def kernel_address(str name):
    cdef void *kernel = <void *>c.pl_find_kernel(name.encode())
    if not kernel:
        raise LookupError(f"there is no kernel named {name!r}")
    return <uintptr_t>kernel


def bytes_address(bytes text):
    return <uintptr_t><const char *>text


def ufunc_loop(cnp.ufunc ufunc not None, int index):
    """The function and data of `ufunc.types[index]`. The function is 0 if NumPy keeps none."""
    if not 0 <= index < ufunc.ntypes or not ufunc.functions:
        return 0, 0
    return <uintptr_t>ufunc.functions[index], <uintptr_t>ufunc.data[index] if ufunc.data else 0


def cast_loop(source, target):
    return <uintptr_t>c.pl_cast_loop(kind_of(source), kind_of(target))


def select_loop(dtype):
    return <uintptr_t>c.pl_select_loop(dtype.itemsize)


def arithmetic_loop(int first, int second, *, bint from_bytes=False, bint to_bytes=False):
    """`to_bytes` needs `from_bytes`."""
    types = c.PL_OF_BYTES_TO_BYTES if to_bytes else c.PL_OF_BYTES if from_bytes else c.PL_OF_FLOATS
    return <uintptr_t>c.pl_arithmetic_loop(types, first, second)


def named_loop(str name):
    return <uintptr_t>c.pl_named_loop(name.encode())


def ordering_functions(cnp.dtype dtype not None):
    """Returns NumPy's sort and search functions by name, or 0. The argsort is stable."""
    cdef PyArray_ArrFuncs *own = PyDataType_GetArrFuncs(dtype)
    return {
        "sort": <uintptr_t>own.sort[<int>NPY_QUICKSORT],
        "stable_sort": <uintptr_t>own.sort[<int>NPY_STABLESORT],
        "argsort": <uintptr_t>own.argsort[<int>NPY_STABLESORT],
        "argmax": <uintptr_t>own.argmax,
        "argmin": <uintptr_t>own.argmin,
    }
