"""Whole jobs, as the command and the DAGs both call them."""
