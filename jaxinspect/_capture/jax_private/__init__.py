"""Every private name of JAX that we use, by subject. No other code mentions `jax._src`."""
