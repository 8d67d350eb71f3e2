"""A model: a graph with signatures and state, and how it is loaded, edited and exported."""
