"""Special functions."""

from math import pi

from opwright_grad._rules._forms import slope
from opwright_grad._rules.elementwise import over
from opwright_tf.math import special

slope(special.BesselJ0, lambda ops, x, y: -ops.math.special.bessel_j1(x))
slope(
    special.BesselJ1,
    lambda ops, x, y: ops.math.special.bessel_j0(x) - over(ops, y, x, 0.5),
)
slope(special.BesselY0, lambda ops, x, y: -ops.math.special.bessel_y1(x))
slope(special.BesselY1, lambda ops, x, y: ops.math.special.bessel_y0(x) - y / x)
slope(special.BesselK0, lambda ops, x, y: -ops.math.special.bessel_k1(x))
slope(special.BesselK1, lambda ops, x, y: -ops.math.special.bessel_k0(x) - y / x)
slope(special.BesselK0e, lambda ops, x, y: y - ops.math.special.bessel_k1e(x))
slope(special.BesselK1e, lambda ops, x, y: y - ops.math.special.bessel_k0e(x) - y / x)
slope(special.Dawsn, lambda ops, x, y: 1 - 2 * x * y)
slope(special.Expint, lambda ops, x, y: ops.math.exp(x) / x)
slope(special.FresnelCos, lambda ops, x, y: ops.math.cos(pi / 2 * x * x))
slope(special.FresnelSin, lambda ops, x, y: ops.math.sin(pi / 2 * x * x))
slope(special.Spence, lambda ops, x, y: over(ops, ops.math.log(x), 1 - x, (x - 3) / 2))
