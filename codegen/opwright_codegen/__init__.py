"""The generator behind the `opwright` command."""
