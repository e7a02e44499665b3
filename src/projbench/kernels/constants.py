"""Numbers that both bodies of a hot loop must agree on."""

# A settled distance drops this many of float64's 52 fraction bits, so that sums which differ
# only by their order of addition compare equal.
DROPPED_BITS = 14
# Covers products that underflow in float32.
UNDERFLOW = 1e-30
# Grid cells add whole multiples of 1 / CHARGE_UNIT, so the order of addition cannot matter.
CHARGE_UNIT = 2.0**30
