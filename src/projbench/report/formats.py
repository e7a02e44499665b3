"""Numbers as people read them."""

import math


def size_text(rows: float) -> str:
    for unit, suffix in (1e6, "M"), (1e3, "K"):
        if rows >= unit and rows % (unit / 10) == 0:
            return f"{rows / unit:g}{suffix}"
    return f"{rows:,.0f}"


def rough_size_text(rows: float) -> str:
    """To two significant digits."""
    return size_text(float(f"{rows:.2g}"))


def number_text(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if math.isnan(value):
        return ""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(0, decimals)}f}"


def score_text(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.3f}" if abs(value) >= 0.1 else f"{value:.4f}"
