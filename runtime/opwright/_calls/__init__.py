"""From the arguments of a call to an applied op."""
