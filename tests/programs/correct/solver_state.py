"""A solver's own arrays, on their way through helpers, properties and unpacked results."""

import numpy as np


def stages(slope, y, table):
    table[0] = slope(y)
    table[1] = slope(y + 0.1 * table[0])
    return y + 0.05 * table.sum(axis=0)


def advance(y, t):
    y *= 0.5
    return y, t + 1


def remember(value, count, values):
    values[count] = value
    return count + 1, values


def remember_all(candidates, values):
    count = 0
    for candidate in candidates:
        count, values = remember(candidate, count, values)
    return count


class Solver:
    def __init__(self, size):
        self.y = np.ones(size)
        self.t = 0
        self.table = np.empty((2, size))
        differences = np.ones((3, size))
        self.differences = differences

    def step(self):
        guess = stages(np.negative, self.y, self.table)
        error = np.abs(self.table[1] - self.table[0]).max()
        self.y, self.t = advance(self.y, self.t)
        return error + (guess - self.y).sum()

    def accumulate(self):
        differences = self.differences
        for row in range(2):
            differences[row] += 0.01 * differences[row + 1]
        return differences[0] * 2

    def report(self):
        return self.differences[:2].copy()


class Points:
    def __init__(self, size):
        self._points = np.zeros((size, size))
        for k in range(size):
            if k < size:
                self.points[k, k] = 1.0 + k

    @property
    def points(self):
        return self._points


def main():
    solver = Solver(4)
    for step in range(400):
        solver.step()
        solver.accumulate()
        if step % 7 == 0:
            solver.report()
    best = np.zeros(4)
    count = remember_all([3.0, 2.0, 1.0], best)
    print(best[:count].min(), np.linalg.norm(Points(40).points))


main()
