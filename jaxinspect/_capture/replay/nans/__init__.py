"""Finding the operation that made a NaN, by replaying the call that returned it."""
