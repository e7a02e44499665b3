"""What to run: the schema, the built-in suites, and their expansion into trials."""
