"""Each peer's way of fitting a workload. A peer imports what it needs, then returns the function to time."""
