"""Opwright against its peers. `make bench` runs them."""
