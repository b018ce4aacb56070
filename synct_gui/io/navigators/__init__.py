"""One module for each program whose targets and poses are read and written."""
