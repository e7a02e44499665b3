"""How many queries and pairs a score rests on. None of it depends on the device."""

from numbers import Integral
from typing import Literal, NamedTuple

from projbench.errors import InputError

Queries = int | Literal["all"] | None

MAX_K = 1000
MIN_QUERIES = 30  # an interval from fewer would not cover
_EXACT_WORK = 5e11
_SAMPLED_WORK = 3e11
_DEFAULT_QUERIES = 2000
_ROUGH_QUERIES = 16_000
ROUGH_RIVALS = 2048  # the rows that a rough rank is counted among
_PAIRS_PER_QUERY = 25
_MAX_PAIRS = 200_000
# Exact Shepard correlation sorts every pair.
_SORTED_ROWS_BY_DEFAULT = 2000
_SORTED_ROWS = 5000


class Sampling(NamedTuple):
    queries: int  # equal to the number of rows when exact
    pairs: int  # for whichever of stress and Shepard correlation is sampled
    sort_all_pairs: bool
    rough_queries: int  # rows ranked roughly, to steady trustworthiness; the queries among them


def plan_sampling(size: int, width: int, queries: Queries) -> Sampling:
    if queries is None:
        work = size * (width + 200)  # per query; the constant stands for counting and the layout
        sampled = max(_DEFAULT_QUERIES, int(_SAMPLED_WORK / work))
        count = size if size * work <= _EXACT_WORK else min(size, sampled)
    elif queries == "all":
        count = size
    elif isinstance(queries, Integral) and queries >= min(size, MIN_QUERIES):
        count = min(size, int(queries))
    else:
        raise InputError(
            f"queries must be 'all' or a whole number of at least {MIN_QUERIES}, not {queries!r}."
        )
    sortable = _SORTED_ROWS_BY_DEFAULT if queries is None else _SORTED_ROWS
    pairs = min(_MAX_PAIRS, _PAIRS_PER_QUERY * count)
    rough = min(size, max(count, _ROUGH_QUERIES)) if queries is None else count
    return Sampling(count, pairs, count == size and size <= sortable, rough)
