"""Transducer geometries and their poses."""
