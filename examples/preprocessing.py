"""A small library and its use, for `tensorshare audit`."""

import numpy as np


def centred(x):
    x = np.asarray(x, dtype=np.float64)
    x -= x.mean()
    return x / x.std()


def clip_(x, limit):
    np.clip(x, -limit, limit, out=x)


class Scaler:
    def fit(self, x):
        self._scale = np.abs(x).max(axis=0)
        return self

    def scale(self):
        return self._scale

    def transform(self, x):
        return x / self._scale


if __name__ == "__main__":
    centred([1.0, 2.0, 6.0])
    centred(np.array([1.0, 2.0, 6.0]))
    clip_(np.array([-9.0, 9.0]), 1)
    Scaler().fit(np.ones((2, 2))).scale()
