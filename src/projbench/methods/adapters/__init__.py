"""One small adapter per implementation."""
