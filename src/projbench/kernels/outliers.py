"""Rows that lie so far out that any scale fitted to them would flatten all the others."""

import torch
from torch import Tensor

_CENTRE_ROWS = 255
# A row is far if its radius exceeds this quantile of all the radii, by this factor. The second
# rule is for a fill value, such as 999999, in more than one row in a hundred.
_LIMITS = ((0.99, 20.0), (0.75, 1000.0))


def far_rows(rows: Tensor) -> Tensor:
    """A mask. A row's radius is its largest deviation from the median of any feature."""
    centre = rows[:: max(1, len(rows) // _CENTRE_ROWS)].median(dim=0).values
    step = max(1, (2**26 if rows.is_cuda else 2**18) // rows.shape[1])
    radii = torch.cat([(part - centre).abs_().amax(dim=1) for part in rows.split(step)])
    far = torch.zeros_like(radii, dtype=torch.bool)
    for share, factor in _LIMITS:
        usual = radii.kthvalue(max(1, int(share * len(radii)))).values
        far |= (radii > factor * usual) & (usual > 0)
    return far
