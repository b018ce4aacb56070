"""The steps that the window, the command line and scripts all call."""
