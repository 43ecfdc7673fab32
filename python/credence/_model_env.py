"""A model behind Gymnasium's interface for vectors of environments."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from credence._core import ArrayModelEnv, Model
from credence._gymnasium import SEEDS, Codec, plain_codec


class ModelEnv(VectorEnv[Any, Any, Any]):
    """Any model as `num_envs` environments, in which other algorithms can learn.

    Each episode begins at a row of `starts`, and runs in one draw from the posterior, with its noise. Actions
    have no bounds unless `action_space` gives them. The other options are `reward`, `terminated` and `batch`,
    as for a Planner; `max_episode_steps`, `draws`, `threads` and `backend`.
    """

    def __init__(
        self,
        model: Model,
        starts: ArrayLike,
        num_envs: int = 1,
        *,
        action_space: Space[Any] | None = None,
        **options: Any,
    ) -> None:
        given = None if action_space is None else Codec(spaces.Discrete(1), action_space)
        self._engine = ArrayModelEnv(model, starts, num_envs=num_envs, codec=given, **options)
        plain = plain_codec(*self._engine.spaces())
        self._codec = given or plain
        self._takes_choices = "action_choices" in model.columns
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space = plain.observations
        self.single_action_space = self._codec.actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._engine.reset(int(self.np_random.integers(SEEDS))), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        # A model of a continuous action takes a discrete one by its value, and not by its place.
        flat = self._codec.flat_action(actions) if self._takes_choices else np.asarray(actions)
        obs, rewards, terminated, truncated = self._engine.step(flat)
        return obs, rewards, terminated != 0, truncated != 0, {}
