"""Refuses a function that would run, and give a wrong result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._base.errors import UsageError
from .._compiler.frontend.trace import Traced
from .advice import Advice


@dataclass
class Caching:
    """What a cache tells the stages before it, and hears from them."""

    label: str
    #: They may draw at random.
    freezes: bool
    outer: "Caching | None"
    #: An error that may pass, whose element `ignore_errors` dropped.
    outage: BaseException | None = None

    def if_random(self, stage: str) -> str | None:
        if self.freezes:
            return None
        return (
            f"{stage} draws at random before {self.label}, so every epoch would get the same "
            f"draws; move it after that, or give that freeze=True"
        )

    def note_outage(self, error: BaseException) -> None:
        self.outage = self.outage or error
        if self.outer is not None:
            self.outer.note_outage(error)


def check_draws(traced: Traced, if_random: str | None) -> None:
    if if_random and traced.draws_at_random:
        raise UsageError(if_random)


def checking_draws(function: Callable[..., Any], if_random: str | None, *watched: Any) -> Any:
    """The same function, for Python to call. It stands for `watched`, if that is given."""
    if not if_random:
        return function
    from .._compiler.introspection.generators import DrawDetector

    return partial(DrawDetector(watched or function, if_random).call, function)


def inspector(function: Callable[..., Any], advice: Advice | None = None) -> Any:
    """As a Step takes it."""

    def inspect(*arguments: Any) -> None:
        from .._compiler.introspection.call_checks import check_call

        check_call(function, *arguments)
        if advice is not None:
            advice.is_inspected = True

    return None if advice is not None and advice.is_inspected else inspect


def check_threads(function: Callable[..., Any], label: str, advice: Advice) -> None:
    """For a function that several threads will run at once."""
    if advice.is_safe_on_threads:
        return
    from .._compiler.introspection import generators, reachable

    if call := generators.seeding_call(reachable.Reachable(function)):
        raise UsageError(
            f"{label} calls `{call}` on several threads, which share that generator, so each would "
            f"upset the others' draws; give it executor='process', or no num_parallel_calls"
        )
    advice.is_safe_on_threads = True
