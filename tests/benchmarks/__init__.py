"""Benchmarks, which the scripts named bench run."""
