class Lesson:
    width: int
    depth: int
    def __init__(self, pull_waits: bool = False) -> None: ...

class Freedom:
    width: int
    lesson: Lesson
    def __init__(
        self,
        lesson: Lesson,
        *,
        width: tuple[int, int, int] = ...,
        depth: tuple[int, int] = ...,
        slots_per_worker: int = 0,
        cores: int = 1,
        is_python: bool = False,
    ) -> None: ...

class Gate:
    def __init__(self, freedom: Freedom) -> None: ...

class Tuner:
    width: int
    depth: int
    def __init__(self, freedom: Freedom) -> None: ...
    def tune(self, **window: int) -> None: ...
