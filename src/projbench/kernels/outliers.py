"""Rows that lie so far out that any scale fitted to them would flatten all the others."""

import torch
from torch import Tensor

_CENTRE_ROWS = 255
_FAR = 20  # times the 99th percentile of the radii
_FILL = 1000  # times the 75th


def far_rows(rows: Tensor) -> Tensor:
    """A mask. A row's radius is its largest deviation from the median of any feature."""
    centre = rows[:: max(1, len(rows) // _CENTRE_ROWS)].median(dim=0).values
    step = max(1, (2**26 if rows.is_cuda else 2**18) // rows.shape[1])
    radii = torch.cat([(part - centre).abs_().amax(dim=1) for part in rows.split(step)])

    def beyond(factor: float, share: float) -> Tensor:
        usual = radii.kthvalue(max(1, int(share * len(radii)))).values
        return (radii > factor * usual) & (usual > 0)

    # Many far rows are a cluster, unless one and the same value, such as 999999, put them there.
    far, many = beyond(_FAR, 0.99), beyond(_FILL, 0.75).nonzero()[:, 0]
    if len(many):
        extremes = rows[many, (rows[many] - centre).abs_().argmax(dim=1)]
        _, value, counts = extremes.unique(return_inverse=True, return_counts=True)
        far[many[counts[value] >= len(many) / 4]] = True
    return far
