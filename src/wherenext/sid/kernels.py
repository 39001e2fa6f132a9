"""The compiled loops of the tokenizers. Each treats every row alike, wherever it stands in its block."""

import numpy as np

from wherenext.arrays import Floats, Ints, compiled

LOWEST = np.int32(-(2**31))
KEY_RANGE = 2.0**30
FLOAT32_ERROR = 2.0**-23
VANISHED = 1e-4
"""A projection that leaves less than this of a unit vector has left only rounding noise."""


@compiled
def to_bytes(points: Floats, origin: Floats) -> tuple[Ints, Floats]:
    """Return `points − origin` [N, D] as int8, and its scales [3, N] as `settle` takes them."""
    rounded = np.empty(points.shape, np.int8)
    scales = np.empty((3, len(points)), np.float32)
    centred = np.empty(points.shape[1], np.float32)
    bits = centred.view(np.int32)
    for row in range(len(points)):
        square = np.float32(0)
        for at in range(len(centred)):
            centred[at] = points[row, at] - origin[at]
            square += centred[at] * centred[at]
        # Without its sign a float orders as its bits do, and a maximum of integers compiles to vector instructions.
        largest = np.int32(0)
        for at in range(len(centred)):
            largest = max(largest, np.int32(bits[at] & 0x7FFFFFFF))
        step = max(np.int32(largest).view(np.float32) / np.float32(127), np.float32(1e-30))
        inverse, lost = np.float32(1) / step, np.float32(0)
        for at in range(len(centred)):
            whole = np.rint(centred[at] * inverse)
            rounded[row, at] = np.int32(whole)
            lost += (centred[at] - whole * step) * (centred[at] - whole * step)
        scales[0, row], scales[1, row], scales[2, row] = step, np.sqrt(square), np.sqrt(lost)
    return rounded, scales


@compiled
def squared_distance(point: Floats, centroid: Floats) -> float:
    total = 0.0
    for at in range(len(point)):
        difference = np.float64(point[at]) - np.float64(centroid[at])
        total += difference * difference
    return total


@compiled
def settle(
    points: Floats, centroids: Floats, products: Floats | Ints, point_scales: Floats, centroid_scales: Floats
) -> tuple[Ints, Floats]:
    """Return each point's nearest centroid, the first of equals, and its squared distance, given rough products [N, K].

    The scales [3, N] and [3, K] hold each vector's unit in `products`, its length from the origin that they were taken
    about, and the length of what rounding took from it. They bound each score x·c − ‖c‖² / 2 from above
    (Cauchy–Schwarz). Centroids are measured in the order of their bounds, until none that is left could win.
    """
    size, width = centroids.shape
    units, lengths, losses = centroid_scales[0], centroid_scales[1], centroid_scales[2]
    labels, errors = np.empty(len(points), np.int32), np.empty(len(points))
    shifts = lengths * lengths * np.float32(width * FLOAT32_ERROR - 0.5)
    reaches, longest = lengths + losses, lengths.max()
    mask = np.int32(2 ** int(np.ceil(np.log2(size))) - 1)
    keys = np.empty(size, np.int32)
    for row in range(len(points)):
        unit, length, loss = point_scales[0, row], point_scales[1, row], point_scales[2, row]
        scale = np.float32(KEY_RANGE / (2 * (length + longest) * longest + 1e-25))
        # A key is a bound with the centroid's number in its lowest bits, so one integer maximum finds both.
        top = LOWEST
        for code in range(size):
            rough = np.float32(products[row, code]) * unit * units[code] + shifts[code]
            bound = rough + loss * reaches[code] + length * losses[code]
            keys[code] = (np.int32(bound * scale) & ~mask) | np.int32(code)
            top = max(top, keys[code])
        least_square = np.float64(length) ** 2 * (1 - (width + 8) * FLOAT32_ERROR)
        label, error = np.int32(0), np.inf
        while top != LOWEST and top + mask + KEY_RANGE * 8 * FLOAT32_ERROR >= (least_square - error) / 2 * scale:
            candidate = top & mask
            distance = squared_distance(points[row], centroids[candidate])
            if distance < error or (distance == error and candidate < label):
                label, error = candidate, distance
            previous, top = top, LOWEST
            for code in range(size):
                top = max(top, keys[code] if keys[code] < previous else LOWEST)
        labels[row], errors[row] = label, error
    return labels, errors


@compiled
def measure_errors(points: Floats, centroids: Floats, labels: Ints) -> Floats:
    """Return each point's squared distance to its centroid."""
    errors = np.empty(len(points))
    for row in range(len(points)):
        errors[row] = squared_distance(points[row], centroids[labels[row]])
    return errors


@compiled
def sum_by_label(points: Floats, labels: Ints, size: int) -> Floats:
    """Return the sum of each label's points [size, D], in float64."""
    sums = np.zeros((size, points.shape[1]))
    for row in range(len(points)):
        total = sums[labels[row]]
        for at in range(len(total)):
            total[at] += points[row, at]
    return sums


@compiled
def subtract(residuals: Floats, centroids: Floats, labels: Ints) -> None:
    """Subtract each residual's centroid, in place (BLCSRec, Eq. 2)."""
    for row in range(len(residuals)):
        centroid = centroids[labels[row]]
        for at in range(len(centroid)):
            residuals[row, at] -= centroid[at]


@compiled
def remove_projection(residuals: Floats, directions: Floats, labels: Ints) -> None:
    """Remove from each unit residual its part along its unit direction (Pro-GEO, Eq. 2) and rescale it, in place."""
    for row in range(len(residuals)):
        direction, along = directions[labels[row]], np.float32(0)
        for at in range(len(direction)):
            along += residuals[row, at] * direction[at]
        for at in range(len(direction)):
            residuals[row, at] -= along * direction[at]
    normalise(residuals, VANISHED)


@compiled
def normalise(points: Floats, shortest: float) -> None:
    """Scale each row to length 1, in place. Rows no longer than `shortest` all get one fixed direction.

    Rotating nothing gives nothing, so otherwise the branches of a chain, which their first code explains in full,
    would share an ID wherever they stand.
    """
    for row in range(len(points)):
        point, square = points[row], 0.0
        for at in range(len(point)):
            square += np.float64(point[at]) * np.float64(point[at])
        if square > shortest * shortest:
            inverse = 1 / np.sqrt(square)
            for at in range(len(point)):
                point[at] *= inverse
        else:
            point[:] = 1 / np.sqrt(len(point))
