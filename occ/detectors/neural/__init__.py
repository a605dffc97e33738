"""Networks. Training needs torch; scoring does not."""
