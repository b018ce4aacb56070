"""Volumes, transforms, errors, progress and the means to run work in parallel."""
