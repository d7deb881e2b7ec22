"""Counts as messages write them."""


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in `1 slot` and `1,200 slots`."""
    if count == 1:
        return f"{count} {singular}"
    return f"{count:,} {plural or f'{singular}s'}"
