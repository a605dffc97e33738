"""Holding rows out as new rows will be, and turning their scores into thresholds and p-values."""
