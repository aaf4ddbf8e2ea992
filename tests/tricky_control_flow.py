"""Branches, loops and exceptions that depend on the data. See tricky.py."""

import contextlib
import itertools
import logging
import warnings

import numpy as np

from tests.tricky import case, expressions


def pure(*, vectors=False, native=True):
    """For a function that has no effects."""

    def register(function):
        expressions(vectors=vectors, native=native, **{function.__name__: function})

    return register


@pure()
def many_ifs_join(x):
    y = x * 37
    for bit in range(12):
        if (y >> bit % 7) & 1:
            x = x * 3 + bit
        elif y % 5 == bit:
            x = -x
    return x


@pure(vectors=True)
def many_ifs_write_to_one_array(x):
    y = x.copy()
    for i in range(9):
        if (x[i % 4] + i) % 3 == 0:
            y[i % 4] += i
        if x[0] > 2 * i:
            y = y[::-1]
    return y


@pure()
def many_helpers_return_early(x):
    def step(value, k):
        if value % 3 == 0:
            return value // 3, k
        return value + k, -k

    total = 0
    for k in range(10):
        x, amount = step(x, k)
        total += amount
    return x, total


@pure()
def many_ifs_change_a_dict(x):
    row = {"x": x, "seen": [0, 0]}
    for k in range(8):
        if (x + k) % 3:
            row["x"] = row["x"] + k
            row["seen"][k % 2] += 1
    return row["x"], np.array(row["seen"])


@pure()
def many_conditional_expressions(x):
    return sum([k if (x + k) % 3 and x < k else -x for k in range(10)])


@pure()
def a_variable_that_changes_type_is_forked_and_the_rest_joined(x):
    scale, unused = 1, None
    if x > 2:
        scale, unused = 0.5, x
    y = np.float32(x) * scale
    for k in range(8):
        if (x + k) % 3:
            unused = k  # noqa: F841
            y = y + 1
    return y


@pure(vectors=True)
def a_chosen_constant_is_needed_as_one(x):
    square, axis = x.reshape(2, 2), 0
    if x[0] > 8:
        axis = 1
    for k in range(8):
        if (x[0] + k) % 3:
            square = square + k
    return square.sum(axis)


@pure(vectors=True, native=False)
def a_joined_array_is_written_and_its_source_read(x):
    y = x
    for k in range(8):
        if (x[0] + k) % 11 == 0:
            y = y * 2
    y[0] = -1
    return x, y


@pure(native=False)
def a_joined_dict_is_changed_and_its_source_read(x):
    first = row = {"x": x}
    for k in range(12):
        if x == k + 3:
            row = {"x": row["x"] + 1}
    row["x"] += 10
    return first["x"], row["x"]


@pure()
def checks_between_many_ifs(x):
    for k in range(8):
        assert x + k != 11, f"{x:.2f} is too large"
        if (x + k) % 2:
            if x == 1:
                raise KeyError("{!r}".format(x / 3))  # noqa: UP032
            x = x + 0
    return 7


@pure()
def counts_the_steps_of_a_while(x):
    steps, x = 0, x + 25
    while x != 1:
        x = 3 * x + 1 if x % 2 else x // 2
        steps += 1
    return steps


@pure()
def a_check_guards_a_loop_that_would_not_end(x):
    count = x - 2
    if count < 0:
        raise ValueError("negative")
    total = 0
    while count != 0:
        count, total = count - 1, total + 2
    return total


@pure()
def an_if_guards_an_inner_loop_that_would_not_end(x):
    total = 0
    for _ in range(x + 1):
        if x >= 2:
            left = x - 2
            while left != 0:
                left, total = left - 1, total + 1
    return total


@pure()
def breaks_continues_and_else(x):
    total = 0
    for i in range(1, 3 * x, 2):
        if i % 3 == 0:
            continue
        if i > 10:
            break
        total += i
    else:
        total = -total
    return total


@pure()
def returns_from_nested_loops(x):
    for i in range(x):
        for j in range(i, -1, -1):
            if i * j == 6:
                return i, j * 0.5
    return -1, 0.0


@pure(vectors=True)
def tries_a_hundred_times(x):
    for attempt in range(100):
        if (x[1] * attempt) % 31 == 7:
            return x[attempt % 3 :]
    return x * 0


@pure()
def returns_a_dict_from_one_of_many_tries(x):
    def attempt():
        for k in range(12):
            found = {"k": k, "parts": [x * k, x]}
            if x * k % 7 == 3 and x < k:
                return found
        return {"k": -1, "parts": [x, x]}

    def search():
        k = 0
        while True:
            if (k := k + 1) * k > 9 * x:
                return {"k": k}

    results = [attempt() for _ in range(3)]
    results[0]["parts"][0] += 1
    return np.array([each["parts"][0] + each["k"] for each in results]), search()


@pure(vectors=True)
def sums_into_a_python_zero(x):
    total = 0
    for i, value in enumerate(x[x > 5]):
        total += value * i
    return total


@pure(vectors=True)
def keeps_the_best_so_far(x):
    best = None
    for a, b in zip(x[: 1 + int(x[0]) % 3], reversed(range(9))):
        if best is None or a % b > best:
            best = a % b
    return best


@pure(vectors=True)
def writes_in_a_loop(x):
    before, view = x.copy(), x[1:]
    for i in range(int(x[0]) // 2):
        x[i % 4] += view[0]
    return x, view, before


@pure(vectors=True)
def an_array_grows_in_a_loop(x):
    while x.sum() < 200:
        x = np.concatenate([x, x[:3] + 1])
    return x


@pure(vectors=True, native=False)
def swapped_arrays_are_written_in_a_loop(x):
    a, b = x, x * 2
    first = a
    for _ in range(int(x[0]) // 4):
        a, b = b, a
        a += 1
    return a, b, first


@pure()
def a_long_loop_is_rolled(x):
    for i in range(3000):
        x = (x * 31 + i) % 1009
    return x


@pure()
def counts_without_end(x):
    for i in itertools.count(2):
        if i * i > 40 * x:
            return i


@pure()
def appends_in_a_loop(x):
    found = []
    for i in range(4 * x):
        if i % 3:
            found.append(i * i)
    return np.array(found, np.int64), len(found)


@pure()
def extends_a_list_in_a_dict(x):
    row = {"ids": []}
    for size in (x, 2):
        row["ids"] += list(range(size))
        row["ids"].extend([7] * int(x))
    return np.array(row["ids"])


@pure()
def a_comprehension_has_a_loop(x):
    def digits(number):
        count = 1
        while number > 9:
            number, count = number // 10, count + 1
        return count

    return np.array([digits(7**i) + int(x) for i in range(x + 1) if i != 2])


@pure()
def a_variable_of_a_loop_that_never_ran(x):
    for i in range(x):
        last = i * 2
    return last


@pure()
def a_loop_reads_a_generator(x):
    def doubled(values):
        for value in values:
            if value == 4:
                return
            yield value * 2

    total = x
    for item in doubled([1, x, 3]):
        if item > 7:
            break
        total = total + item
    return total


@pure(native=False)
def a_loop_leaves_an_iterator_half_read(x):
    numbers = iter(range(100))
    for _ in range(x * 15):
        next(numbers)
    return next(numbers)


@pure()
def an_unused_result_raises_in_a_try(x):
    try:
        12 // int(x - 2)
    except KeyError:
        return -2
    except ZeroDivisionError:
        return -1
    return 1


@pure()
def catches_its_own_raise(x):
    class_of = {1: "one"}
    try:
        if x > 3:
            raise ValueError("large", 2)
        return len(class_of[2])
    except ValueError as error:
        return error.args[1]
    except LookupError:
        return 0
    finally:
        x = None


@pure()
def a_loop_in_a_try_always_raises(x):
    try:
        for _ in range(x % 2):
            raise KeyError(x)
    except KeyError:
        return -1
    return 1


@pure()
def a_comprehension_counts(x):
    count = 0

    def numbered(value):
        nonlocal count
        count += value
        return count

    return np.array([numbered(i * j) for i in range(x) for j in (1, 2)], np.int64), count


@pure()
def a_try_in_a_loop_catches_some_rows(x):
    total = 0
    for divisor in (1, 3):
        try:
            total += 12 // (int(x) - divisor)
        except ZeroDivisionError:
            continue
    return total


@pure(native=False)
def a_stand_in_does_not_raise_into_a_handler(x):
    try:
        return len(b"ab".hex(":", x) + "".join(map(chr, [x + 65])))
    except TypeError:
        return -1


@case()
def has_an_effect_in_a_handler(log):
    def function(x):
        try:
            return 12 // int(x % 2)
        except ZeroDivisionError:
            log.append(int(x))
            return 0

    return function


@case()
def has_an_effect_after_a_warning(log):
    def function(x):
        if x % 2:
            print(end="")
            log.append(int(x))
        return x

    return function


@case(native=True)
def reports_on_paths_not_taken(log):
    logger = logging.getLogger("tricky.quiet")

    def function(x):
        logger.debug("saw %s", x)
        if x < 0:
            print("negative:", x)
            warnings.warn(f"{x / 2:.3f} of {type(x).__name__}" + str(x / 3), stacklevel=1)
            logger.error("%r", x)
        return x

    return function


@pure()
def with_statements_that_do_nothing(x):
    with np.errstate(divide="ignore"), warnings.catch_warnings(), contextlib.nullcontext(3) as k:
        warnings.simplefilter("ignore")
        return k / x


@pure()
def suppresses_an_error(x):
    result = -1
    with contextlib.suppress(ZeroDivisionError):
        result = 12 // int(x)
    return result


@pure()
def matches_values(x):
    match int(x) % 4:
        case 0 | 1:
            return x
        case other:
            return x * other


expressions(
    native=True,
    reductions_of_run_time_length=lambda x: (
        sum(i * i for i in range(x)),
        max(i % 4 for i in range(x + 1)),
        any(i == 3 for i in range(x)),
        all(np.arange(x) < 2),
        np.array(sorted(i * 7 % 5 for i in range(x + 1))),
    ),
    maps_over_a_run_time_length=lambda x: np.array(list(map(abs, range(-2, x)))),
)
