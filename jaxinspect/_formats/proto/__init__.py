"""Protobuf's wire format, and message classes from short schemas."""
