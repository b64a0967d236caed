"""Kinds of expectation. A new one is a file here, and a field of `Expectation` with its `Kind`."""
