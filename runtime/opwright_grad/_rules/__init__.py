"""The built-in rules. `_registry.MODULES` says which module to load for an op.

Throughout, `g` is the gradient of an op's output. For a complex `x` the gradient is
`dL/d(re x) + i dL/d(im x)`, so a holomorphic op multiplies `g` by the conjugate of its
derivative.
"""
