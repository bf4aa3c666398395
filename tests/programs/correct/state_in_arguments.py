"""State that the caller owns and hands in at every call: caches, moments, counts and bodies."""

from dataclasses import dataclass

import numpy as np
import torch

rng = np.random.default_rng(0)


def attend(key, keys, position):
    """Works in place."""
    keys[position] = key
    return (keys[: position + 1] @ key).softmax(0)


keys = torch.zeros(2, 200, 4)
for _ in range(2):
    for position in range(200):
        for layer in range(2):
            attend(torch.randn(4), keys[layer], position).max()
    print(keys.norm())


def attend_at(x, positions, cache):
    """Works in place."""
    keys, values = cache
    keys.index_copy_(1, positions, x * 2)
    values[:, positions] = x
    return torch.nn.functional.scaled_dot_product_attention(x, keys, values)


cache = torch.zeros(1, 20, 4), torch.zeros(1, 20, 4)
for position in range(20):
    output = attend_at(torch.randn(1, 1, 4), torch.tensor([position]), cache)
print(cache[0].norm(), cache[1].norm())


def stepped(w, velocity, gradient):
    """Works in place."""
    velocity *= 0.9
    velocity += gradient
    return w - 0.1 * velocity


w, velocity = np.ones(3), np.zeros(3)
for _ in range(500):
    w = stepped(w, velocity, 2 * w)
print(np.abs(velocity).max())


def variance_with(sample, count, mean, squares):
    """Works in place."""
    difference = sample - mean
    mean += difference / count
    squares += difference * (sample - mean)
    return squares / count


samples, mean, squares = rng.random((60, 2)), np.zeros(2), np.zeros(2)
for count, sample in enumerate(samples, start=1):
    variance = variance_with(sample, count, mean, squares)
assert np.allclose(mean, samples.mean(0))
assert np.allclose(squares / 60, samples.var(0))


def next_tokens(finished):
    """Works in place."""
    tokens = torch.randint(0, 8, (6,))
    finished |= tokens == 0
    return torch.where(finished, 0, tokens)


finished = torch.zeros(6, dtype=torch.bool)
while not finished.all():
    tokens = next_tokens(finished)


@dataclass
class Body:
    place: np.ndarray
    speed: np.ndarray


def advance(body, step):
    """Works in place."""
    body.speed -= body.place * step
    body.place += body.speed * step
    return body.place


body = Body(rng.random(2), rng.random(2))
path = []
for _ in range(300):
    path.append(advance(body, 0.01).copy())
print(np.stack(path).std(), body.speed.sum())


def observed(frames, frame):
    """Works in place."""
    frames[:-1] = frames[1:].clone()
    frames[-1] = frame
    return frames.flatten().clone()


frames = torch.zeros(4, 3)
observations = [observed(frames, torch.rand(3)) for _ in range(40)]
