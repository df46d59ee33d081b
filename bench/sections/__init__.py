"""The benchmark's sections. Each is a function of a Bench; run.py lists them."""
