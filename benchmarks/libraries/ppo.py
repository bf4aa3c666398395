"""PPO on CartPole with Stable-Baselines3."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

env = VecNormalize(VecFrameStack(make_vec_env("CartPole-v1", n_envs=2, seed=0), 2))
model = PPO("MlpPolicy", env, n_steps=256, seed=0, device="cpu").learn(4096)
print(evaluate_policy(model, env, n_eval_episodes=4))
