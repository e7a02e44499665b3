"""Neighbour search and the few hot loops."""
