"""Measuring one method on one machine, with no Ray. Start reading at ``trial.py``."""
