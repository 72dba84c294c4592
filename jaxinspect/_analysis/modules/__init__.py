"""The layer and the phase of each instruction, and the sums for each layer."""
