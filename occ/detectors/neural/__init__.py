"""Networks. Scoring never needs torch."""
