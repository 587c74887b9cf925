"""Tells the tabs that align or indent a column file from those around an empty cell."""

from collections.abc import Sequence


class Layout:
    """A table has as many tabs on every line, so tabs that vary in number only align."""

    def __init__(self, lines: Sequence[str]) -> None:
        """From the tokens' lines of the first sentence."""
        bare = [line.rstrip(" \t") for line in lines]
        split = split_cells if _is_table(lines) or _is_table(bare) else unpadded
        self.width = len(split(bare[0])) if lines else 0
        self._shape = _shape(lines[0]) if lines else ()  # () once the number of tabs has varied

    def row(self, line: str) -> list[str] | None:
        """A token's cells, or None if it shows that what was taken for padding was a cell."""
        if len(shape := _shape(line)) != len(self._shape):
            self._shape = ()
        cells, fields = split_cells(line.rstrip(" \t")), unpadded(line)
        if self._shape and shape != self._shape:
            return cells if len(shape) == self.width else None
        return cells if len(fields) != self.width == len(cells) else fields


def split_fields(line: str) -> list[str]:
    # Not str.split(), which also splits at a no-break space. Between tabs, a space is text.
    fields = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else line.split(" ")
    return [cell for cell in fields if cell] if "" in fields else fields


def split_cells(line: str) -> list[str]:
    """An empty cell before a tab counts, or the cells after it would change their columns."""
    return [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else split_fields(line)


def unpadded(line: str) -> list[str]:
    return split_fields(line.strip(" \t"))


def _shape(line: str) -> tuple[bool, ...]:
    return tuple(bool(cell.strip(" ")) for cell in line.split("\t"))


def _is_table(lines: Sequence[str]) -> bool:
    """Whether the tabs are even, and some column is both filled and empty."""
    shapes = set(map(_shape, lines))
    return len(shapes) > 1 and len(set(map(len, shapes))) == 1
