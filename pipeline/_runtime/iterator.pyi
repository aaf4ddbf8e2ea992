class Iterator:
    input: Iterator | None
    label: str
    counts_only: bool
