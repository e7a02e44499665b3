"""How much of a change in time was the machine's doing."""

import json

import numpy as np
import pandas as pd

PACES = {"setup_s": "setup_pace_s", "project_s": "project_pace_s"}
_PRIOR_WEIGHT = 0.05  # as much as a pair whose paces are a quarter apart


def machine_share(pairs: pd.DataFrame, measure: str) -> pd.Series:
    """The part of each pair's log ratio of times that the cores' pace explains.

    Time is first taken to follow the pace as far as the call kept a core busy. Where the pace
    varies among a method's trials, their times then show how far it really does: a call of
    minutes hardly follows two readings of a millisecond.
    """
    pace = PACES[measure]
    alike = pairs["hardware"] == pairs["hardware_new"]
    alike &= pairs["versions"].map(_python) == pairs["versions_new"].map(_python)
    slower = np.log(pairs[f"{pace}_new"] / pairs[pace]).where(alike)
    gap = np.log(pairs[f"{measure}_new"] / pairs[measure]).where(slower.notna())
    method = pairs["identity"]
    x, y = (values - values.groupby(method).transform("mean") for values in (slower, gap))
    squares, products = ((x * values).groupby(method).transform("sum") for values in (x, y))
    busy = pairs["effective_threads"].clip(upper=1)
    slope = (products + _PRIOR_WEIGHT * busy) / (squares + _PRIOR_WEIGHT)
    return (slope.clip(0, 1) * slower).astype(float).fillna(0)


def _python(versions: str) -> str:
    return str(json.loads(versions or "{}").get("python"))
