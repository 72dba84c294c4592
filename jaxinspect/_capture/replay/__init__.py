"""Running a jaxpr again, privately, one equation at a time."""
