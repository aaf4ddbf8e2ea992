import re
from typing import Any, final

@final
class Template:
    def __init__(self, parts: tuple[str | bytes | int, ...], empty: str | bytes) -> None: ...
    def __call__(self, match: re.Match[Any]) -> Any: ...
