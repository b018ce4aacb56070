"""What the user chose, and the results that belong to those choices."""
