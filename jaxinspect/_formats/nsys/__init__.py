"""The archives that NVIDIA's nsys-jax writes."""
