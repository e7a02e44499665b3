"""Speed targets, measured beside the peers. Run one as ``python -m bench.NAME``."""
