"""The Python functions of the ops that you add to this clone's registry.

Each is named like its op's method. It takes an `opwright_tf.Ops`, the op's inputs, and
then its attrs by keyword. docs/extending.md has an example.
"""
