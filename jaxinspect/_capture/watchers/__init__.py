"""What observes the captured code while it runs: calls, stacks, the trace and arrays."""
