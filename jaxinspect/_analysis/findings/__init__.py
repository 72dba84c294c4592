"""Advice. Each rule is a function from a `Context` to its findings, listed in `rules.py`."""
