"""Single-frequency wave simulation. Fields vary as exp(+iωt), so an outgoing wave is exp(-ikr)."""
