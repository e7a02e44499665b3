"""Deciding which trials run, and placing them. Ray is imported here and nowhere else."""
