"""Makes the assignments that a program leaves to Python, from its outputs for one row."""

cimport cython


cdef class Fill:
    """Makes one Python value."""

    cdef object of(self, list outputs):
        raise NotImplementedError


@cython.final
cdef class Constant(Fill):
    cdef object value

    def __init__(self, value):
        self.value = value

    cdef object of(self, list outputs):
        return self.value


@cython.final
cdef class Output(Fill):
    cdef Py_ssize_t at
    cdef object convert

    def __init__(self, Py_ssize_t at, convert):
        self.at, self.convert = at, convert

    cdef object of(self, list outputs):
        return self.convert(outputs[self.at])


@cython.final
cdef class Collection(Fill):
    """A new dict, list, tuple or slice. Its constants are filled in once."""

    cdef type kind
    cdef object template
    cdef list varying

    def __init__(self, type kind not None, dict fills not None):
        known = {key: (<Constant>fill).value if type(fill) is Constant else None
                 for key, fill in fills.items()}
        self.kind, self.template = kind, known if kind is dict else list(known.values())
        self.varying = [(key, <Fill?>fill) for key, fill in fills.items()
                        if type(fill) is not Constant]

    cdef object of(self, list outputs):
        items = (<dict>self.template).copy() if self.kind is dict else (<list>self.template)[:]
        for key, fill in self.varying:
            items[key] = (<Fill>fill).of(outputs)
        if self.kind is slice:
            return slice(*items)
        return tuple(items) if self.kind is tuple else items


@cython.final
cdef class Choice(Fill):
    cdef Fill index
    cdef list fills

    def __init__(self, Fill index not None, list fills not None):
        self.index, self.fills = index, fills

    cdef object of(self, list outputs):
        return (<Fill?>self.fills[self.index.of(outputs)]).of(outputs)


@cython.final
cdef class Assigner:
    """Each path has pairs of `(assign, owner, key)` and a fill, which may give `unassigned`."""

    cdef list paths
    cdef object unassigned

    def __init__(self, paths, unassigned):
        self.paths = [[(*place, <Fill?>fill) for place, fill in path] for path in paths]
        self.unassigned = unassigned

    def __call__(self, path, list outputs not None):
        for assign, owner, key, fill in <list>self.paths[path]:
            value = (<Fill>fill).of(outputs)
            if value is not self.unassigned:
                assign(owner, key, value)
