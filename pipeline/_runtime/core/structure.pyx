"""How an element's leaves are nested. Tuples and mappings are structure; a list is one leaf."""

from collections import OrderedDict
from collections.abc import Mapping

from pipeline._base.weak import WeakValues

cimport cython
cimport numpy as cnp

cnp.import_array()

cdef object NoneType = type(None)


cdef object _container_of(object value):
    cdef object kind = type(value)
    if kind is int or kind is float or kind is bytes or kind is cnp.ndarray:
        return None
    if kind is tuple or kind is dict or kind is NoneType or kind is OrderedDict:
        return kind
    if isinstance(value, cnp.generic):
        return None
    if isinstance(value, tuple):
        return kind if hasattr(kind, "_fields") else None
    return dict if isinstance(value, Mapping) else None


@cython.final
cdef class Structure:
    def __init__(self, container=None, tuple children=(), tuple keys=None):
        self.container = container
        self.children = children
        self.keys = keys
        self.width = 1 if container is None else sum([child.width for child in children])
        self._hash = hash((container, children, keys))

    def __hash__(self):
        return self._hash

    def __eq__(self, other):
        if not isinstance(other, Structure):
            return NotImplemented
        return (self.container, self.keys, self.children) == (
            other.container, other.keys, other.children
        )

    def __reduce__(self):
        return Structure, (self.container, self.children, self.keys)

    def __repr__(self):
        return repr(self.pack([...] * self.width)).replace("Ellipsis", "_")

    cdef bint collect(self, object value, list leaves) except -1:
        if _container_of(value) is not self.container:
            return False
        if self.container is None:
            leaves.append(value)
            return True
        if value is None:
            return True
        if self.keys is not None and tuple(value) != self.keys:
            return False
        cdef tuple items = tuple(value if self.keys is None else value.values())
        if len(items) != len(self.children):
            return False
        for i in range(len(items)):
            if not (<Structure>self.children[i]).collect(items[i], leaves):
                return False
        return True

    cdef object assemble(self, list leaves, Py_ssize_t first):
        if self.container is None:
            return leaves[first]
        if self.container is NoneType:
            return None
        cdef list items = []
        cdef Structure child
        for child in self.children:
            items.append(child.assemble(leaves, first))
            first += child.width
        if self.container is tuple:
            return tuple(items)
        if self.keys is None:
            return tuple.__new__(self.container, items)
        return self.container(zip(self.keys, items))

    def pack(self, leaves):
        """Builds the element that has these leaves."""
        cdef list listed = list(leaves)
        if len(listed) != self.width:
            raise ValueError(f"expected {self.width} leaves, got {len(listed)}")
        return self.assemble(listed, 0)

    def paths(self):
        """How Python would index each leaf, such as `[0]['image']`."""
        if self.container is None:
            return [""]
        if self.keys is not None:
            steps = [f"[{key!r}]" for key in self.keys]
        elif hasattr(self.container, "_fields"):
            steps = [f".{field}" for field in self.container._fields]
        else:
            steps = [f"[{i}]" for i in range(len(self.children))]
        return [step + rest for step, child in zip(steps, self.children) for rest in child.paths()]


LEAF = Structure()
DEEPEST = 100


cdef Structure _describe(object value, list leaves, int depth):
    cdef object container = _container_of(value)
    if container is None:
        leaves.append(value)
        return LEAF
    if value is None:
        return Structure(NoneType)
    if depth > DEEPEST:
        raise ValueError(f"an element is nested more than {DEEPEST} deep, or contains itself")
    cdef tuple keys = None if isinstance(value, tuple) else tuple(value)
    children = [
        _describe(item, leaves, depth + 1) for item in (value if keys is None else value.values())
    ]
    return Structure(container, tuple(children), keys)


cpdef tuple flatten(object value):
    """Returns the value's structure and its leaves."""
    cdef list leaves = []
    return _describe(value, leaves, 0), leaves


@cython.final
cdef class Layout:
    """A structure, and the dtype of each leaf. Shapes are not part of it."""


_layouts = WeakValues()


cpdef Layout intern_layout(Structure structure, tuple dtypes, bytes kinds):
    cdef Layout layout = Layout.__new__(Layout)
    layout.structure = structure
    layout.dtypes = dtypes
    layout.kinds = kinds
    # Two threads may each add their own. That costs speed, never a result.
    return _layouts.setdefault((structure, dtypes, kinds), layout)
