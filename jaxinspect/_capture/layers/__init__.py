"""Which layer of the user's model each equation of a jaxpr belongs to."""
