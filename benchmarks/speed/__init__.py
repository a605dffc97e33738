"""occ beside the fastest peer, in turn, in one run. See docs/speed.md."""
