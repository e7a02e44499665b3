"""Measure one trial, which knows nothing of Ray; and schedule trials, which is Ray."""
