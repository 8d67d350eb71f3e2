"""Special functions."""

from math import pi

from opwright_grad._rules._forms import slope
from opwright_grad._rules.elementwise import over

slope("BesselJ0", lambda ops, x, y: -ops.math.special.bessel_j1(x))
slope(
    "BesselJ1", lambda ops, x, y: ops.math.special.bessel_j0(x) - over(ops, y, x, 0.5)
)
slope("BesselY0", lambda ops, x, y: -ops.math.special.bessel_y1(x))
slope("BesselY1", lambda ops, x, y: ops.math.special.bessel_y0(x) - y / x)
slope("BesselK0", lambda ops, x, y: -ops.math.special.bessel_k1(x))
slope("BesselK1", lambda ops, x, y: -ops.math.special.bessel_k0(x) - y / x)
slope("BesselK0e", lambda ops, x, y: y - ops.math.special.bessel_k1e(x))
slope("BesselK1e", lambda ops, x, y: y - ops.math.special.bessel_k0e(x) - y / x)
slope("Dawsn", lambda ops, x, y: 1 - 2 * x * y)
slope("Expint", lambda ops, x, y: ops.math.exp(x) / x)
slope("FresnelCos", lambda ops, x, y: ops.math.cos(pi / 2 * x * x))
slope("FresnelSin", lambda ops, x, y: ops.math.sin(pi / 2 * x * x))
slope("Spence", lambda ops, x, y: over(ops, ops.math.log(x), 1 - x, (x - 3) / 2))
