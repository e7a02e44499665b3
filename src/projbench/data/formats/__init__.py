"""A reader for each kind of file. Nothing is ever unpickled."""
