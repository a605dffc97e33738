"""Datasets: the catalogue, the stored ones, and readers of users' files."""
