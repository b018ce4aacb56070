"""Tables, figures and images on disk."""
