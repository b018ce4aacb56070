"""Data that ships with SynCT: models, transducers, tissue mappings and the sample."""
