"""What Flax NNX, Flax Linen, Equinox and Haiku each do differently. None is a dependency."""
