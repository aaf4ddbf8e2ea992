"""The reads and comparisons of a guard, which may be made for every row."""

from types import MemberDescriptorType

from cpython.object cimport PyObject_GenericGetAttr


def all_return(list functions not None, list values not None):
    """Whether each function returns the very object that is at its place in `values`."""
    cdef Py_ssize_t at
    for at in range(len(functions)):
        if functions[at]() is not values[at]:
            return False
    return True


def returns_equal(function, value):
    return function() == value


def has_entries(dict mapping not None, list flat not None):
    """Whether `flat` holds the very keys of `mapping`, in order, and then its very values."""
    cdef Py_ssize_t at = 0, count = len(mapping)
    if len(flat) != 2 * count:
        return False
    for key, value in mapping.items():
        if key is not flat[at] or value is not flat[count + at]:
            return False
        at += 1
    return True


cpdef object on_class(kind, name, default, after=None):
    """What the class or a base holds under `name`. With `after`, as `super(after, ...)` looks."""
    cdef tuple bases = kind.__mro__
    if after is not None:
        bases = bases[bases.index(after) + 1:] if after in bases else ()
    for base in bases:
        names = base.__dict__
        if name in names:
            return names[name]
    return default


def own_field(owner, name, default):
    """From its slot or its dict. This runs none of the user's code."""
    slot = on_class(type(owner), name, None)
    try:
        if type(slot) is MemberDescriptorType:
            return slot.__get__(owner)
        return dict.get(PyObject_GenericGetAttr(owner, "__dict__"), name, default)
    except AttributeError:
        return default


def field(owner, name, default):
    """The same, or else what its class holds."""
    own = own_field(owner, name, default)
    return on_class(type(owner), name, default) if own is default else own
