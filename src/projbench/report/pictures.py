"""Layouts and images as small PNGs, so that a million points cost no more than a thousand."""

import base64
import io

import numpy as np
from PIL import Image

_SIDE = 300
# Tol's muted and bright sets.
_CLASS_COLORS = np.array(
    [
        list(bytes.fromhex(color))
        for color in (
            "332288",
            "88CCEE",
            "117733",
            "DDCC77",
            "CC6677",
            "AA4499",
            "44AA99",
            "EE7733",
            "882255",
            "999933",
            "0077BB",
            "555555",
        )
    ]
)


def layout_picture(layout: np.ndarray, labels: np.ndarray | None) -> str:
    """Each pixel has the mean colour of its points, and is as dark as they are dense."""
    # A few strays would otherwise squeeze everything else into a corner.
    low, high = np.quantile(layout[:100_000].astype(np.float64), [0.001, 0.999], axis=0)
    span = 1.1 * float((high - low).max()) or 1.0
    place = ((layout - (low + high) / 2) / span + 0.5) * _SIDE
    x, y = np.clip(place, 0, _SIDE - 3).astype(int).T
    pixel = (_SIDE - 3 - y) * _SIDE + x
    colors = _CLASS_COLORS[0 if labels is None else labels % len(_CLASS_COLORS)]
    colors = np.broadcast_to(colors, (len(pixel), 3))
    dot = range(3 if len(pixel) <= 3000 else 2 if len(pixel) <= 20_000 else 1)
    pixel = np.concatenate([pixel + across + down * _SIDE for across in dot for down in dot])
    colors = np.tile(colors, (len(dot) ** 2, 1))
    counts = np.bincount(pixel, minlength=_SIDE**2)[:, None]
    sums = np.stack([np.bincount(pixel, channel, _SIDE**2) for channel in colors.T], axis=1)
    ink = 1 - np.exp(-1.5 * np.sqrt(counts / np.median(counts[counts > 0])))
    picture = 255 + ink * (sums / np.maximum(counts, 1) - 255)
    return _data_url(
        Image.fromarray(picture.reshape(_SIDE, _SIDE, 3).astype(np.uint8)).quantize(128)
    )


def image_strip(rows: np.ndarray, side: int) -> str:
    """Square greyscale images with values in [0, 1], side by side."""
    strip = np.hstack(list(np.clip(rows, 0, 1).reshape(-1, side, side)))
    return _data_url(Image.fromarray((255 * strip).astype(np.uint8)))


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
