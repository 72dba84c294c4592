"""The saved report, and what can be left out of it."""
