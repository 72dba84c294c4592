"""`jaxinspect check`: known programs, and our figures for them beside figures from elsewhere."""
