"""Records the version of each file that the readers of one epoch have opened."""

from .run import LINES_OF

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from . cimport c
from .c cimport pl_file_version, pl_version_at


@cython.final
cdef class OpenedFiles:
    """Files are identified by the origin of their record 0."""

    def __cinit__(self, Run run not None):
        self.run = run
        pl_mutex_init(&self.lock)

    def __dealloc__(self):
        free(self.versions)
        pl_mutex_destroy(&self.lock)

    def check_with(self, checker):
        """`checker(path, storage_options)` is called before a file is opened, and may raise."""
        with cython.critical_section(self):
            self.checker = checker
        pl_lock(&self.lock)
        self.is_checking = checker is not None
        pl_unlock(&self.lock)

    def find(self, uint64_t origin):
        """Returns the file's path and, if it is local, its size and mtime; None if unknown."""
        cdef int64_t source = origin >> c.PL_RECORD_BITS
        cdef pl_file_version version = pl_file_version(0, 0)
        pl_lock(&self.lock)
        if source < self.capacity:
            version = self.versions[source]
        pl_unlock(&self.lock)
        if (name := self.run.split_origin(origin)[0]) is None:
            return None
        return name.removeprefix(LINES_OF), (version.size, version.modified)

    def latest(self):
        cdef uint64_t[RECENT_FILES] recent
        pl_lock(&self.lock)
        recent = self.recent
        pl_unlock(&self.lock)
        return [origin for origin in recent if origin]

    cdef bint add(self, uint64_t origin, const char *path, bint is_local,
                  object opener) noexcept nogil:
        cdef int64_t source = origin >> c.PL_RECORD_BITS, capacity = 2 * source + 16
        cdef pl_file_version version = pl_version_at(path) if is_local else pl_file_version(0, 0)
        cdef pl_file_version *grown
        pl_lock(&self.lock)
        if source >= self.capacity:
            grown = <pl_file_version *>realloc(self.versions, capacity * sizeof(pl_file_version))
            if grown:
                memset(grown + self.capacity, 0, (capacity - self.capacity) * sizeof(version))
                self.versions, self.capacity = grown, capacity
        cdef bint fits = source < self.capacity, is_checking = self.is_checking
        if fits:
            self.versions[source] = version
            self.recent[self.count % RECENT_FILES] = origin
            self.count += 1
        pl_unlock(&self.lock)
        if not fits:
            c.pl_run_fail_for_memory(&self.run.shared)
        if c.pl_run_is_cancelled(&self.run.shared):
            return False
        return not is_checking or self._check(origin, opener)

    cdef bint _check(self, uint64_t origin, object opener) noexcept with gil:
        with cython.critical_section(self):
            checker = self.checker
        try:
            if checker is not None:
                checker(self.find(origin)[0], opener.storage_options)
            return True
        except BaseException as failure:
            self.run.abort(failure)
            return False
