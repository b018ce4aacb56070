"""Skull metrics along one ray per element, by Kranion's rules."""
