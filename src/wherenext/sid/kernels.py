"""The compiled loops of the tokenizers. Each treats every row alike, wherever it stands in its block."""

import numpy as np

from wherenext.arrays import Floats, Ints, compiled

LOWEST = np.int32(-(2**31))
SCORE_RANGE = 2.0**30
VANISHED = 1e-4
"""A projection that leaves less than this of a unit vector has left only rounding noise."""


@compiled
def to_bytes(points: Floats, origin: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Return `points − origin` [N, D] as int8, with each row's step, its length, and the length of what rounding lost."""
    rounded = np.empty(points.shape, np.int8)
    steps, lengths, losses = np.empty((3, len(points)), np.float32)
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
        steps[row], lengths[row], losses[row] = step, np.sqrt(square), np.sqrt(lost)
    return rounded, steps, lengths, losses


@compiled
def squared_distance(point: Floats, centroid: Floats) -> float:
    total = 0.0
    for at in range(len(point)):
        difference = np.float64(point[at]) - np.float64(centroid[at])
        total += difference * difference
    return total


@compiled
def settle(
    points: Floats,
    centroids: Floats,
    products: Floats | Ints,
    row_steps: Floats,
    column_steps: Floats,
    halves: Floats,
    lengths: Floats,
    slack: Floats,
    labels: Ints,
    errors: Floats,
) -> None:
    """Fill in each point's nearest centroid, the first of equals, and its squared distance.

    `products` [N, K] times both steps is x·c to within `slack`, `halves` is ‖c‖² / 2 and `lengths` is ‖x‖, all about
    one origin. Only centroids whose rough score x·c − ‖c‖² / 2 could be the best are measured exactly.
    """
    size = len(centroids)
    mask = np.int32(2 ** int(np.ceil(np.log2(size))) - 1)
    longest = np.sqrt(2 * halves.max())
    keys = np.empty(size, np.int32)
    for row in range(len(points)):
        span = 2 * (lengths[row] + longest) * longest + 1e-25
        scale = np.float32(SCORE_RANGE / span)
        row_step = row_steps[row]
        # A key is a score with the centroid's number in its lowest bits, so one integer maximum finds both.
        top = LOWEST
        for code in range(size):
            score = (np.float32(products[row, code]) * row_step * column_steps[code] - halves[code]) * scale
            keys[code] = (np.int32(score) & ~mask) | np.int32(code)
            top = max(top, keys[code])
        floor = top - 2 * (slack[row] * scale + mask + SCORE_RANGE * 1e-6)
        label, error = 0, np.inf
        while top >= floor and top != LOWEST:
            candidate = top & mask
            distance = squared_distance(points[row], centroids[candidate])
            if distance < error or (distance == error and candidate < label):
                label, error = candidate, distance
            previous, top = top, LOWEST
            for code in range(size):
                top = max(top, keys[code] if keys[code] < previous else LOWEST)
        labels[row], errors[row] = label, error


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
