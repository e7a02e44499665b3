"""Quality scores of layouts: a file per family, over shared neighbours and ranks."""
