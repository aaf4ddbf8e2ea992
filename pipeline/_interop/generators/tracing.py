"""What a trace calls in place of a generator's methods, and of what makes a generator."""

from functools import partial
from typing import Any, NoReturn

from ..._compiler.frontend.copies import unproxy
from ..._compiler.frontend.errors import genuine
from ..._compiler.frontend.language.messages import is_concrete
from ..._compiler.frontend.proxies import Proxy, as_arguments
from ..._compiler.frontend.rules.fallbacks import leave_unless
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.rules.loops import within
from ..._compiler.frontend.state import Untraceable, this_path
from ..._compiler.frontend.tracer import Tracer, dtype_of, rank_of
from ..._compiler.frontend.translations import Translation, translator
from .matching import Draw, as_draw, draws_for, kind_made_by
from .numpy_draws import GeneratorDraws, RandomStateDraws
from .python_draws import RandomDraws
from .stream import UNSEEDED, Draws, TracedStream

_SEEDED = "seeding a generator asks for its own sequence; make it outside the function"


class _Seeded(Proxy):
    """Libraries often make one for a setting that may not need it, so only its use is refused."""

    __slots__ = ()
    _traced_is_real = False

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable(_SEEDED)


def _trace(draw: Draw, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = as_arguments(args, kwargs)
    try:
        return getattr(draw.kind(TracedStream(draw.generator)), draw.name)(*args, **kwargs)
    except Exception as error:
        problem = f"`{draw.name}` has no native form for these arguments: {error}"
    if is_concrete((args, kwargs)):  # the function may catch what the original raises
        this_path().next_draw()  # as a replay does, to seed that
        try:
            getattr(draw.kind.original(0), draw.name)(*unproxy(args), **unproxy(kwargs))
        except (ValueError, TypeError, IndexError) as error:
            raise genuine(error) from None
    raise Untraceable(problem)


def _unseeded_method(kind: type[Draws], real: Any, name: str) -> Proxy:
    call = partial(_trace, Draw(kind, UNSEEDED, name)) if kind.translates(name) else None
    return Proxy(getattr(real, name), f"{type(real).__module__}.{name}", call=call)


def _new_generator(kind: type[Draws], /, *args: Any, **kwargs: Any) -> Any:
    if len(args) + len(kwargs) > 1 or kwargs.keys() - {"x" if kind is RandomDraws else "seed"}:
        raise Untraceable("a new generator with these arguments")
    seed = next(iter((*args, *kwargs.values())), None)
    if seed is None:
        real = kind.original(None)
        return Proxy(real, "a new generator", read=partial(_unseeded_method, kind, real))
    if kind is GeneratorDraws and isinstance(seed, Proxy) and draws_for(seed._traced_real) is kind:
        return seed
    is_number = isinstance(seed, Tracer) and not rank_of(seed) and dtype_of(seed).kind in "iu"
    # `Random` refuses NumPy's integers.
    if kind is RandomDraws or not (is_number or type(seed) is int):
        raise Untraceable(_SEEDED)
    leave_unless(within(as_index(seed), 0, 2**32 - 1 if kind is RandomStateDraws else 2**62 - 1))
    return _Seeded(kind.original(0), "a seeded generator")


@translator
def _translation_of(function: Any) -> Translation | None:
    if draw := as_draw(function):
        return partial(_trace, draw)
    return partial(_new_generator, kind) if (kind := kind_made_by(function)) else None
