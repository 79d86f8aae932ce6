"""Computed measurements of a known ground."""

import json

import numpy as np
from scipy.integrate import solve_ivp

from soft_locomotion.cli.main import main
from soft_locomotion.ground.fitting.measurements import Drop, Presses

G = 9.80665
MATTRESS = (1500.0, 3000.0, 0.03)


def force(depth, k_min, k_max, l_t):
    """The paper's Eq. 1 and 2 at rest, written out again."""
    return (k_min + (k_max - k_min) * np.minimum(depth / l_t, 1.0) ** 1.2) * depth


def presses(truth=MATTRESS, deepest=0.05, count=12, noise=0.0, seed=0, noisy="load"):
    depth = np.linspace(deepest / count, deepest, count)
    error = 1.0 + noise * np.random.default_rng(seed).standard_normal(count)
    load = force(depth, *truth)
    return Presses(load * error, depth) if noisy == "load" else Presses(load, depth * error)


def dropped(c_down, c_up, mass, height, rate, noise=0.0005, thickness=np.inf):
    """A drop that is held for 0.1 s first, by SciPy's integrator."""

    def motion(_, state):
        depth, speed = state
        damper = (c_down if speed > 0 else c_up) * speed
        push = max(force(depth, *MATTRESS) + damper, 0.0) if depth > 0 else 0.0
        return speed, G - push / (1.0 - (depth / thickness) ** 4) / mass

    time = np.arange(0.0, 1.0, 1.0 / rate)
    path = solve_ivp(motion, (0, 1), (-height, 0.0), max_step=0.002, rtol=1e-7, dense_output=True)
    depth = path.sol(np.maximum(time - 0.1, 0.0))[0]
    return Drop(time, depth + noise * np.random.default_rng(0).standard_normal(len(time)), mass)


def table(path, header, *columns):
    rows = (",".join(f"{value:.6g}" for value in row) for row in zip(*columns, strict=True))
    path.write_text("\n".join([header, *rows]))
    return str(path)


def run(capsys, *arguments):
    assert main(["ground", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)
