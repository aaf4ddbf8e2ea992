"""Where cached rows are kept: in memory, or in a file."""

from .leaves import kind_of

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy
from posix.unistd cimport close

from . cimport c
from .opened_files cimport pl_lock, pl_mutex, pl_mutex_destroy, pl_mutex_init, pl_unlock
from .structure cimport Layout
from .writer cimport borrow_buffer

cdef int64_t ROW_OVERHEAD = 80
cdef int64_t WRITE_BYTES = 1 << 20
# Small records that are read in order are read this many bytes at a time.
cdef int64_t BLOCK_BYTES = 128 << 10, OWN_BLOCK_FROM = 32 << 10


# Makes room for entry `count` in an array of 8-byte entries.
cdef bint _reserve(void **array, int64_t *capacity, int64_t count) noexcept nogil:
    if count < capacity[0]:
        return True
    cdef void *grown = realloc(array[0], (2 * count + 16) * 8)
    if grown:
        array[0], capacity[0] = grown, 2 * count + 16
    return grown != NULL


cdef bint _no_memory(c.pl_error *error) noexcept nogil:
    return c.pl_error_set(error, c.PL_MEMORY_ERROR, "it does not fit in memory")


@cython.final
cdef class Descriptor:
    """Owns a file descriptor, and closes it when freed."""

    cdef int number

    def __cinit__(self, *args):
        self.number = -1

    def __init__(self, int number):
        self.number = number

    def __dealloc__(self):
        if self.number >= 0:
            close(self.number)

    def fileno(self):
        return self.number


cdef class Store:
    def __cinit__(self, *args, **kwargs):
        self.layouts = set()

    cdef int64_t read(self, c.pl_builder *output, int64_t index, uint64_t origin,
                      c.pl_error *error) noexcept nogil:
        return -1

    cdef bint append(self, const c.pl_chunk *chunk, c.pl_error *error) noexcept nogil:
        return False

    cdef void clear(self) noexcept nogil:
        pass


@cython.final
cdef class MemoryStore(Store):
    """Begins with the rows of `prefix`, and holds at most `limit` bytes more."""

    cdef c.pl_row **rows
    cdef int64_t capacity, limit

    def __init__(self, int64_t limit, MemoryStore prefix=None):
        self.limit = limit
        if prefix is None:
            return
        if not _reserve(<void **>&self.rows, &self.capacity, prefix.count):
            raise MemoryError
        for i in range(prefix.count):
            self.rows[i] = c.pl_row_retain(prefix.rows[i])
        self.count, self.size = prefix.count, prefix.size
        self.limit += prefix.size
        self.layouts |= prefix.layouts

    def __dealloc__(self):
        MemoryStore.clear(self)
        free(self.rows)

    cdef int64_t read(self, c.pl_builder *output, int64_t index, uint64_t origin,
                      c.pl_error *error) noexcept nogil:
        c.pl_builder_add_row_from(output, self.rows[index], origin)
        return self.size // self.count

    cdef bint append(self, const c.pl_chunk *chunk, c.pl_error *error) noexcept nogil:
        cdef int64_t row
        self.size += c.pl_chunk_total_bytes(chunk) + chunk.rows * ROW_OVERHEAD
        for row in range(chunk.rows):
            if (self.size > self.limit
                    or not _reserve(<void **>&self.rows, &self.capacity, self.count)):
                return _no_memory(error)
            self.rows[self.count] = c.pl_row_detach(chunk, row)
            if not self.rows[self.count]:
                return _no_memory(error)
            c.pl_row_mark_as_cached(self.rows[self.count])
            self.count += 1
        return True

    cdef void clear(self) noexcept nogil:
        self.size = 0
        while self.count:
            self.count -= 1
            c.pl_row_release(self.rows[self.count])


@cython.final
cdef class FileStore(Store):
    """Stores records at `offsets` of an open file, or of `memory`. The last offset is the end.

    Given the `version` that the file had when opened, the store is finished; otherwise it grows.
    The file is not memory-mapped, since truncating a mapped file kills the process.
    """

    cdef int descriptor
    cdef object file          # keeps the descriptor open
    cdef bint has_version
    cdef c.pl_file_version version
    cdef pl_mutex lock        # guards the next three
    cdef c.pl_buffer *block
    cdef int64_t block_start, last_end
    cdef int64_t *offsets
    cdef int64_t capacity
    cdef c.pl_chunk **models  # no rows: the dtypes of each layout, by its number
    cdef int64_t model_count, model_capacity
    cdef c.pl_buffer *unwritten
    cdef int64_t written      # up to here the records are in the file

    def __cinit__(self, *args, **kwargs):
        pl_mutex_init(&self.lock)

    def __init__(self, const int64_t[::1] offsets, layouts, file=None, version=None, *,
                 const uint8_t[::1] memory=None):
        self.file, self.descriptor = file, -1 if file is None else file.fileno()
        if memory is not None:
            self.block = borrow_buffer(memory, <void *>&memory[0], len(memory))
        if version is not None:
            self.is_finished = self.has_version = True
            self.version.size, self.version.modified = version
        self.count = len(offsets) - 1
        if not _reserve(<void **>&self.offsets, &self.capacity, self.count):
            raise MemoryError
        for i in range(self.count + 1):
            self.offsets[i] = offsets[i]
        self.written = offsets[self.count]
        for layout in layouts:
            self._add_layout(layout)

    cdef _add_layout(self, Layout layout):
        cdef c.pl_chunk *model = c.pl_chunk_new(<void *>layout, len(layout.dtypes), 0)
        for i, dtype in enumerate(layout.dtypes if model else ()):
            itemsize = sizeof(c.pl_item) if dtype.hasobject else dtype.itemsize
            model.columns[<int>i].type = c.pl_type(kind_of(dtype), 0, itemsize)
        self.layouts.add(layout)
        if self._add_model(model) < 0:
            raise MemoryError

    def __dealloc__(self):
        for i in range(self.model_count):
            c.pl_chunk_free(self.models[i])
        free(self.models)
        free(self.offsets)
        pl_mutex_destroy(&self.lock)
        c.pl_release(self.block)
        c.pl_release(self.unwritten)

    def contents(self):
        """Writes what is pending, and returns the offsets as bytes and the layouts in order."""
        cdef c.pl_error error
        if not self._flush(&error):
            raise OSError(error.number, "cannot write")
        index = (<char *>self.offsets)[:8 * (self.count + 1)]
        return index, [<Layout>self.models[i].layout for i in range(self.model_count)]

    cdef int64_t _add_model(self, c.pl_chunk *model) noexcept nogil:
        if not model or not _reserve(<void **>&self.models, &self.model_capacity, self.model_count):
            c.pl_chunk_free(model)
            return -1
        self.models[self.model_count] = model
        self.model_count += 1
        return self.model_count - 1

    cdef int64_t _layout_number(self, const c.pl_chunk *chunk) noexcept nogil:
        cdef int64_t number
        for number in range(self.model_count):
            if self.models[number].layout == chunk.layout:
                return number
        return self._add_model(c.pl_chunk_like(chunk, 0))

    cdef bint _flush(self, c.pl_error *error) noexcept nogil:
        cdef int64_t size = self.offsets[self.count] - self.written
        if size and c.pl_file_write_at(self.descriptor, self.unwritten.data, size, self.written):
            return c.pl_error_from_errno(error, NULL, 0)
        self.written += size
        return True

    cdef bint append(self, const c.pl_chunk *chunk, c.pl_error *error) noexcept nogil:
        cdef int64_t row, size, used, number = self._layout_number(chunk)
        for row in range(chunk.rows):
            size = c.pl_record_size(chunk, row)
            if size < 0:
                return c.pl_error_set(error, c.PL_VALUE_ERROR, "a file cannot hold Python objects")
            used = self.offsets[self.count] - self.written
            if not self.unwritten or used + size > <int64_t>self.unwritten.size:
                if not self._flush(error):
                    return False
                c.pl_release(self.unwritten)
                self.unwritten, used = c.pl_buffer_new(max(size, WRITE_BYTES)), 0
            if not (number >= 0 and self.unwritten
                    and _reserve(<void **>&self.offsets, &self.capacity, self.count + 1)
                    and c.pl_record_write(self.unwritten.data + used, size, chunk, row, number)):
                return _no_memory(error)
            self.offsets[self.count + 1] = self.offsets[self.count] + size
            self.count += 1
        return True

    # NULL, with the error set, on failure.
    cdef c.pl_buffer *_load(self, int64_t start, int64_t size, c.pl_error *error) noexcept nogil:
        cdef c.pl_buffer *loaded = c.pl_buffer_new(size)
        if not loaded:
            _no_memory(error)
            return NULL
        if start >= self.written:
            memcpy(loaded.data, self.unwritten.data + start - self.written, size)
            return loaded
        cdef bint failed = c.pl_file_read_at(self.descriptor, loaded.data, size, start)
        if failed:
            c.pl_error_from_errno(error, NULL, 0)
        if self.has_version:
            failed |= not c.pl_is_unchanged(self.descriptor, self.version, error)
        if failed:
            c.pl_release(loaded)
        return NULL if failed else loaded

    # A buffer that holds the record, and begins at `first` in the file.
    cdef c.pl_buffer *_block_with(self, int64_t start, int64_t size, int64_t *first,
                                  c.pl_error *error) noexcept nogil:
        cdef c.pl_buffer *block = NULL
        pl_lock(&self.lock)
        cdef bint is_in_order = 0 <= start - self.last_end < OWN_BLOCK_FROM // 4
        self.last_end, first[0] = start + size, self.block_start
        if self.block and first[0] <= start <= first[0] + <int64_t>self.block.size - size:
            block = c.pl_retain(self.block)
        pl_unlock(&self.lock)
        if block:
            return block
        first[0] = start
        if not (self.has_version and is_in_order and size < OWN_BLOCK_FROM):
            return self._load(start, size, error)
        block = self._load(start, min(BLOCK_BYTES, self.written - start), error)
        cdef c.pl_buffer *replaced = c.pl_retain(block)
        pl_lock(&self.lock)
        self.block, replaced, self.block_start = replaced, self.block, start
        pl_unlock(&self.lock)
        c.pl_release(replaced)
        return block

    cdef int64_t read(self, c.pl_builder *output, int64_t index, uint64_t origin,
                      c.pl_error *error) noexcept nogil:
        cdef int64_t start = self.offsets[index], size = self.offsets[index + 1] - start
        cdef int64_t first, number
        cdef c.pl_buffer *owner = self._block_with(start, size, &first, error)
        if not owner:
            return -1
        cdef char *record = owner.data + start - first
        number = c.pl_record_check(record, size)
        if not (0 <= number < self.model_count
                and c.pl_record_read(output, record, size, owner, self.models[number], origin)):
            c.pl_error_set(error, c.PL_DATA_ERROR, "the stored element fails its checksum")
            size = -1
        c.pl_release(owner)
        return size

    cdef void clear(self) noexcept nogil:
        self.count = 0
        self.written = self.offsets[0]
