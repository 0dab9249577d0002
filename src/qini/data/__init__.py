"""The entrance: files and frames become columns, and columns are checked, once."""
