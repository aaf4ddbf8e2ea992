class Buffer:
    mapping: tuple[int, int]
    is_pinned: bool
    def __buffer__(self, flags: int, /) -> memoryview: ...
