"""Read, write, resample, register and mask images."""
