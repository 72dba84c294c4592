"""The tables of a diff, a module for each. They are declared as a report's are."""
