"""The types of adapters' parameters."""

from projbench.estimators.parameters import Count, NonNegative, Positive, Share

__all__ = ["Count", "NonNegative", "Positive", "Share"]
