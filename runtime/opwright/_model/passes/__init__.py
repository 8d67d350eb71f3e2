"""The edits. Each makes a copy of a graph, and changes that with the graph's own methods."""
