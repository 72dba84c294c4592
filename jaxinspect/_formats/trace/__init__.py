"""Profiler traces: XSpace and trace JSON, and the programs that they name."""
