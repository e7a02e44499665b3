"""The projection methods: built-in estimators, adapters for libraries, and the registry."""
