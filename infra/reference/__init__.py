"""Writes what is generated in docs/. Run `make reference`."""
