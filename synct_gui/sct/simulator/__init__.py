"""Simulated heads: pairs of MR and CT drawn from public scans, for the sample and for training."""
