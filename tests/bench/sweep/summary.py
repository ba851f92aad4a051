"""The line that ends every ranked table."""

import statistics


def summary(ratios):
    """RATIOS are the peers' times over weft's."""
    counts = (f"{sum(ratio < bound for ratio in ratios)} under {bound}x" for bound in (2, 1, 0.9))
    return f"{len(ratios)} rows, geometric mean {statistics.geometric_mean(ratios):.2f}x, {', '.join(counts)}"
