"""Side-by-side timings. `make bench` runs them, and the book renders the results."""
