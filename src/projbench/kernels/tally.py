"""What the distance scan reads, and what it knows so far; shared by both bodies of its loop."""

from typing import NamedTuple

from torch import Tensor


class Tile(NamedTuple):
    rows: Tensor  # as given: near-ties are settled on these
    factors: Tensor  # centred float32 rows, extended by distance_factors
    whole: bool  # small whole numbers, whose float32 product is exact

    def first(self, count: int) -> "Tile":
        return Tile(self.rows[:count], self.factors[:count], self.whole)


class Tally(NamedTuple):
    """One row per query. All distances are squared."""

    position: Tensor  # the query's own position, which is never its own neighbour
    radius: Tensor  # its distance from the centre (not squared), which bounds rounding error
    wanted: Tensor  # positions whose rank is sought
    limit: Tensor  # their settled distances
    low: Tensor  # a float32 distance under this is surely closer than the limit
    high: Tensor  # and one over this is surely farther
    closer: Tensor  # rows found closer than each wanted row
    nearest: Tensor  # positions of the k nearest so far, in no particular order
    nearest_distance: Tensor

    def part(self, start: int, stop: int) -> "Tally":
        return Tally(*(field[start:stop] for field in self))
