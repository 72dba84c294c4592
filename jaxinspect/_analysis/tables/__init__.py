"""The report's tables, a module for each. `declaration.py` says how to add one."""
