"""From Hounsfield units to acoustic properties."""
