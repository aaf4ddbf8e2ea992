from collections import Counter
from typing import final

from ..core.iterator import Iterator

class TokenCounts:
    counts: Counter[bytes | int]
    elements: int
    def __init__(self, counts: Counter[bytes | int], elements: int) -> None: ...

@final
class CountTokens(Iterator): ...
