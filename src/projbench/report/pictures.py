"""Layouts and images as small PNGs, so that a million points cost no more than a thousand."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

_SIDE = 300
_SHEPARD_SIDE = 180
_UNLABELLED_GREY = 200
_MOST_POINTS = 1_000_000  # they are in random order, and more would change no pixel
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


def layout_picture(
    layout: np.ndarray, labels: np.ndarray | None, side: int = _SIDE, whole: bool = False
) -> str:
    """Unless ``whole``, a few strays go to the edge instead of squeezing the rest together."""
    layout = layout[:_MOST_POINTS]
    share = 0 if whole else 0.001
    low, high = np.quantile(layout[:100_000].astype(np.float64), [share, 1 - share], axis=0)
    span = 1.1 * float((high - low).max()) or 1.0
    classes = np.zeros(len(layout), int) if labels is None else labels[:_MOST_POINTS]
    place = (layout - (low + high) / 2) / span + 0.5
    colors = np.where(
        classes[:, None] < 0, _UNLABELLED_GREY, _CLASS_COLORS[classes % len(_CLASS_COLORS)]
    )
    picture = _density(place, colors, side)
    if whole:  # a class of one row, such as an outlier, would be lost among the rest
        for x, y in place[np.bincount(classes + 1)[classes + 1] == 1][:3] * side:
            ImageDraw.Draw(picture).circle((x + 1, side - 2 - y), 5, outline="#D55E00", width=2)
    return _data_url(picture.quantize(128))


def shepard_picture(distances: np.ndarray, color: str) -> str:
    place = distances / (1.05 * distances.max(axis=0)).clip(min=1e-30)
    colors = np.tile(list(bytes.fromhex(color[1:])), (len(place), 1))
    return _data_url(_density(place, colors, _SHEPARD_SIDE, dot=2).quantize(16))


def _density(place: np.ndarray, colors: np.ndarray, side: int, dot: int = 0) -> Image.Image:
    """Each pixel has the mean colour of its points, and is as dark as they are dense."""
    x, y = np.clip(place * side, 0, side - 3).astype(int).T
    pixel = (side - 3 - y) * side + x
    crowding = len(pixel) * (_SIDE / side) ** 2
    steps = range(dot or (3 if crowding <= 3000 else 2 if crowding <= 20_000 else 1))
    pixel = np.concatenate([pixel + across + down * side for across in steps for down in steps])
    colors = np.tile(colors, (len(steps) ** 2, 1))
    counts = np.bincount(pixel, minlength=side**2)[:, None]
    sums = np.stack([np.bincount(pixel, channel, side**2) for channel in colors.T], axis=1)
    ink = 1 - np.exp(-1.5 * np.sqrt(counts / np.median(counts[counts > 0])))
    picture = 255 + ink * (sums / np.maximum(counts, 1) - 255)
    return Image.fromarray(picture.reshape(side, side, 3).astype(np.uint8))


def image_strip(rows: np.ndarray, side: int) -> str:
    """Square greyscale images with values in [0, 1], side by side."""
    strip = np.hstack(list(np.clip(rows, 0, 1).reshape(-1, side, side)))
    return _data_url(Image.fromarray((255 * strip).astype(np.uint8)))


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
