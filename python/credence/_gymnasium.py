"""Gymnasium's environments as the engine sees them. The rest of the package does not need Gymnasium."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import Env, Space, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

Flat = NDArray[np.float64]
Step = tuple[Any, float, bool, bool]

# Some simulators hand their seed to a generator that takes a signed 32-bit integer.
SEEDS = 2**31


class Codec:
    """Makes observations and actions flat: dictionaries and tuples are joined, and choices are one-hot."""

    def __init__(self, observations: Space[Any], actions: Space[Any]) -> None:
        if not observations.is_np_flattenable:
            raise TypeError(f"env must have observations of a fixed size, not {observations}")
        if not isinstance(actions, spaces.Box | spaces.Discrete):
            raise TypeError(f"env must have Box or Discrete actions, not {actions}")
        self.observations = observations
        self.actions = actions
        self.obs_dim = spaces.flatdim(observations)
        self.low: list[float] = []
        self.high: list[float] = []
        self.choices = 0
        if isinstance(actions, spaces.Box):
            self.low = actions.low.astype(float).ravel().tolist()
            self.high = actions.high.astype(float).ravel().tolist()
        else:
            self.choices = int(actions.n)

    def flat_obs(self, obs: Any) -> Any:
        # Gymnasium would round a Box to its declared type.
        return obs if isinstance(self.observations, spaces.Box) else spaces.flatten(self.observations, obs)

    def flat_action(self, action: Any) -> Any:
        return action if isinstance(self.actions, spaces.Box) else np.asarray(action) - self.actions.start

    def to_action(self, flat: Flat) -> Any:
        if isinstance(self.actions, spaces.Box):
            whole = not np.issubdtype(self.actions.dtype, np.floating)
            return (np.rint(flat) if whole else flat).astype(self.actions.dtype).reshape(self.actions.shape)
        return int(self.actions.start) + int(flat[0])


def plain_codec(obs_dim: int, low: list[float], high: list[float], choices: int) -> Codec:
    actions = (
        spaces.Discrete(choices) if choices else spaces.Box(np.array(low), np.array(high), dtype=np.float64)
    )
    return Codec(spaces.Box(-np.inf, np.inf, (obs_dim,), np.float64), actions)


@contextmanager
def noted(call: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"in the environment's {call}")
        raise


def describe(error: BaseException) -> str:
    return ", ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])])


class Adapter:
    def __init__(self, env: Env[Any, Any]) -> None:
        self.codec = Codec(env.observation_space, env.action_space)
        self._env = env
        self._steps = 0
        self._left_at: object = None

    def reset(self, seed: int) -> Any:
        self._steps = 0
        with noted("reset"):
            return self.codec.flat_obs(self._env.reset(seed=seed % SEEDS)[0])

    def step(self, flat: Flat) -> Step:
        self._steps += 1
        with noted(f"step {self._steps} of its episode"):
            obs, reward, terminated, truncated, _ = self._env.step(self.codec.to_action(flat))
            return (
                self.codec.flat_obs(obs),
                np.asarray(reward).item() * 1.0,
                bool(terminated),
                bool(truncated),
            )

    def _place(self) -> object:
        """A reset draws from the environment's generator, and a time limit counts the steps."""
        elapsed = (
            self._env.get_wrapper_attr("_elapsed_steps")
            if self._env.has_wrapper_attr("_elapsed_steps")
            else 0
        )
        return pickle.dumps(self._env.unwrapped.np_random), elapsed

    def leave(self) -> None:
        self._left_at = self._place()

    def was_moved(self) -> bool:
        """Whether something else has used the environment since the agent did."""
        return self._place() != self._left_at

    def shares(self, env: Any) -> bool:
        return env.unwrapped is self._env.unwrapped


class VectorAdapter:
    """Each step gives, for each copy, its outcome or None, and the start of its next episode or None."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self.codec = Codec(env.single_observation_space, env.single_action_space)
        self.size = env.num_envs
        self._env = env
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._was_over = np.zeros(self.size, bool)

    def _rows(self, obs: Any) -> list[Any]:
        return [np.array(self.codec.flat_obs(row)) for row in iterate(self._env.observation_space, obs)]

    def reset(self, seed: int) -> Any:
        self._was_over[:] = False
        with noted("reset"):
            return self._rows(self._env.reset(seed=seed % (SEEDS - self.size))[0])

    def step(self, flat: Flat) -> list[tuple[Step | None, Any]]:
        actions = np.array([self.codec.to_action(row) for row in flat.reshape(self.size, -1)])
        with noted("step"):
            obs, rewards, terminated, truncated, info = self._env.step(actions)
            ends = starts = self._rows(obs)
            is_over = np.logical_or(terminated, truncated)
            if self._mode == AutoresetMode.SAME_STEP:
                ends = [
                    self.codec.flat_obs(info["final_obs"][i]) if is_over[i] else starts[i]
                    for i in range(self.size)
                ]
            elif self._mode == AutoresetMode.DISABLED and is_over.any():
                starts = self._rows(self._env.reset(options={"reset_mask": is_over})[0])
        steps = [
            (ends[i], float(rewards[i]), bool(terminated[i]), bool(truncated[i])) for i in range(self.size)
        ]
        if self._mode != AutoresetMode.NEXT_STEP:
            return [(steps[i], starts[i] if is_over[i] else None) for i in range(self.size)]
        was_over, self._was_over = self._was_over, is_over
        return [(None, starts[i]) if was_over[i] else (steps[i], None) for i in range(self.size)]

    def leave(self) -> None:
        pass

    def was_moved(self) -> bool:
        return False

    def shares(self, env: Any) -> bool:
        return any(env.unwrapped is copy.unwrapped for copy in getattr(self._env.unwrapped, "envs", []))


def adapt(env: Any) -> Adapter | VectorAdapter:
    if isinstance(env, VectorEnv):
        return VectorAdapter(env)
    if not isinstance(env, Env):
        raise TypeError(
            f"env must be a gymnasium.Env or a gymnasium.vector.VectorEnv, not {type(env).__name__}"
        )
    return Adapter(env)
