"""The catalogue, users' files, synthetic sets, splitting and growth."""
