"""Builds the benchmark's programs, runs them in turns and reports on them."""
