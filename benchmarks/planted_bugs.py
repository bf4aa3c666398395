"""Plants two common bugs in scratch copies of real libraries, and checks that both are found."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PREDICT = """
import numpy as np
from sklearn.linear_model import LinearRegression
x = np.random.default_rng(0).normal(3, 1, (40, 3))
LinearRegression().fit(x, x.sum(1)).predict(x)
print(x.mean())
"""
TRAIN = """
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
model = PPO("MlpPolicy", "CartPole-v1", n_steps=128, seed=0)
evaluation = EvalCallback(model.get_env(), eval_freq=128, verbose=0)
model.learn(512, callback=evaluation)
model.policy.load_state_dict(evaluation.best_state)
"""
# The package, its file, the line to plant after, the planted line, and a program that meets it.
PLANTS = [
    (
        "sklearn",
        "linear_model/_base.py",
        "        coef_ = self.coef_\n",
        "        X -= X.mean(axis=0)\n",
        PREDICT,
    ),
    (
        "stable_baselines3",
        "common/callbacks.py",
        "                self.best_mean_reward = float(mean_reward)\n",
        "                self.best_state = self.model.policy.state_dict()\n",
        TRAIN,
    ),
]


def report(folder, *options):
    command = [
        sys.executable,
        "-m",
        "tensorshare",
        "explain",
        "--output",
        "r.json",
        *options,
        "use.py",
    ]
    environment = {**os.environ, "PYTHONPATH": str(folder / "site-packages")}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return json.loads((folder / "r.json").read_text())


for package, name, anchor, planted, program in PLANTS:
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch), Path(importlib.util.find_spec(package).origin).parent
        shutil.copytree(home, folder / "site-packages" / package)
        for libraries in home.parent.glob("scikit_learn.libs"):
            shutil.copytree(libraries, folder / "site-packages" / libraries.name)
        file = folder / "site-packages" / package / name
        before, found, after = file.read_text().partition(anchor)
        assert found, f"{name} has changed"
        file.write_text(before + anchor + planted + after)
        (folder / "use.py").write_text(program)
        (finding,) = report(folder, "--include", package)["findings"]
        place = finding["locations"][finding["primary"]]
        assert (place["code"], Path(place["file"]).name) == (planted.strip(), file.name), finding
        changed = [row["argument"] for row in report(folder)["mutations"]]
        print(
            f"{finding['rule']} at {package}/{name}:{place['line']}; without --include: {changed=}"
        )
