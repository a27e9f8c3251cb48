"""Timings of rimjax, and of its peers where they are installed. Run `python -m benchmarks`."""
