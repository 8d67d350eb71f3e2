"""The hand-written part of every `Ops`."""
