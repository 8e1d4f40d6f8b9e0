"""What scripts/bench measures. A workload is a function from a Setting to Figures."""
