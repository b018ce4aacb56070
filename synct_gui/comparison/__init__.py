"""How the sCT's results differ from the rCT's."""
