"""The executables that a capture met, and all that is read from each."""
