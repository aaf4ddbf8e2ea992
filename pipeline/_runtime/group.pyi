from .iterator import Iterator
from .recipes import Recipes
from .run import Run
from .stacker import Stacker

class Group(Iterator):
    stacker: Stacker
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        stacker: Stacker,
        strip: Recipes | None,
        drop_remainder: bool,
        one_at_a_time: bool,
    ) -> None: ...
