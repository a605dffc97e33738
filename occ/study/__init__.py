"""Studies: a spec, its plan of units, the store that holds their results, and the workers that compute them."""
