from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credence._options import FitOptions, IdentifyOptions, InferOptions

__version__: str

_Array: TypeAlias = NDArray[np.float64]

class _Columns(TypedDict, total=False):
    obs: Sequence[str]
    action: Sequence[str]
    reward: str
    action_choices: int
    time: str
    next_obs: Sequence[str]
    episode: str
    done: str
    inputs: Sequence[str]
    targets: Sequence[str]

class _DataFrame(Protocol):
    @property
    def columns(self) -> Any: ...

_Table: TypeAlias = str | PathLike[str] | _DataFrame | dict[str, Any]
_Source: TypeAlias = _Table | Sequence[_Table]

class _Names(TypedDict, total=False):
    obs: Sequence[str]
    action: Sequence[str]
    reward: str
    action_choices: int
    time: str
    next_obs: Sequence[str]
    episode: str
    done: str
    inputs: Sequence[str]
    target: Sequence[str]
    targets: Sequence[str]
    keep: Sequence[Literal["held", "outlier", "clock"]]

class _Read(_Names, total=False):
    angles: Sequence[str]
    degrees: Sequence[str]
    quaternion: Sequence[str]
    history: int

class _Warning(TypedDict):
    kind: str
    column: str | None
    message: str

class _Signal(TypedDict):
    name: str
    samples: int
    width: int
    rate: float | None
    problem: str | None

class _Rows(TypedDict, total=False):
    dt: ArrayLike
    episode: ArrayLike
    inputs: ArrayLike
    targets: ArrayLike

class _Compute(TypedDict, total=False):
    backend: Literal["auto", "cpu", "cuda"]
    threads: int
    tf32: bool

class _Seeded(_Compute, total=False):
    seed: int

class _Draw(_Seeded, total=False):
    draws: int

class _Watch(TypedDict, total=False):
    progress: bool
    callback: Callable[[Progress], bool | None]

class _Settings(_Seeded, FitOptions): ...

class _Setup(_Rows, _Settings, total=False):
    columns: _Columns
    start: Posterior
    as_prior: bool

class _Fit(_Setup, _Watch): ...

class _FitSource(_Names, _Settings, _Watch, total=False):
    start: Posterior
    as_prior: bool

class _EvaluateSource(_Names, _Draw): ...
class _Resume(_Rows, _Compute, _Watch): ...
class _Evaluate(_Rows, _Draw): ...
class Error(RuntimeError): ...
class InputError(Error, ValueError): ...

class _Frozen(TypedDict, total=False):
    draws: int
    seed: int

class _Graph(_Frozen, total=False):
    uncertainty: bool

class _Export(_Graph, total=False):
    prefix: str

class Data:
    @property
    def columns(self) -> _Columns: ...
    @property
    def warnings(self) -> list[_Warning]: ...
    @property
    def signals(self) -> dict[str, _Array]: ...
    @property
    def obs(self) -> _Array | None: ...
    @property
    def action(self) -> _Array | None: ...
    @property
    def next_obs(self) -> _Array | None: ...
    @property
    def reward(self) -> _Array | None: ...
    @property
    def dt(self) -> _Array | None: ...
    @property
    def inputs(self) -> _Array | None: ...
    @property
    def targets(self) -> _Array | None: ...
    @property
    def episode(self) -> _Array: ...
    def __len__(self) -> int: ...

ARRAY_VALUES: int

def read(data: _Source, **options: Unpack[_Read]) -> Data: ...
def list_signals(data: _Table, time: str = "") -> list[_Signal]: ...
def guess_clock(names: Sequence[str]) -> str: ...

class Prediction:
    @property
    def mean(self) -> _Array: ...
    @property
    def model_sd(self) -> _Array: ...
    @property
    def noise_sd(self) -> _Array: ...

class Evaluation:
    @property
    def rows(self) -> int: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def rmse(self) -> list[float]: ...
    @property
    def coverage_90(self) -> float: ...

class HorizonEvaluation:
    @property
    def warnings(self) -> list[_Warning]: ...
    @property
    def starts(self) -> int: ...
    @property
    def rmse(self) -> _Array: ...
    @property
    def coverage_90(self) -> float: ...
    @property
    def width_90(self) -> _Array: ...

class Linearization:
    @property
    def value(self) -> _Array: ...
    @property
    def by_obs(self) -> _Array: ...
    @property
    def by_action(self) -> _Array: ...

class Summary:
    @property
    def warnings(self) -> list[_Warning]: ...
    @property
    def rows(self) -> int: ...
    @property
    def steps(self) -> int: ...
    @property
    def evaluations(self) -> int: ...
    @property
    def weights(self) -> int: ...
    @property
    def finished(self) -> bool: ...
    @property
    def temperature(self) -> float | None: ...

class Progress:
    @property
    def stage(self) -> Literal["search", "train", "flow"]: ...
    @property
    def step(self) -> int: ...
    @property
    def steps(self) -> int: ...
    @property
    def fraction(self) -> float: ...
    @property
    def elbo(self) -> float: ...
    @property
    def gradient_variance(self) -> float: ...
    @property
    def temperature(self) -> float: ...
    def posterior(self) -> Posterior: ...

class Draws:
    def predict(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
    ) -> Prediction: ...
    def outputs(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
    ) -> _Array: ...
    def rollout(
        self,
        obs: ArrayLike,
        actions: ArrayLike,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
        noise: bool = False,
    ) -> _Array: ...
    def linearize(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
        draw: int | None = None,
    ) -> Linearization: ...
    def __len__(self) -> int: ...

class Model:
    def __init__(self, model: Model) -> None: ...
    @property
    def columns(self) -> _Columns: ...
    @property
    def warm_up(self) -> int: ...
    def state(self, **options: Unpack[_Draw]) -> ModelState: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def export(self, path: str | PathLike[str], **options: Unpack[_Export]) -> list[Path]: ...
    # These take obs and action, or the data. A fit's scores and report also take data as fit does.
    def simulate(self, *data: Any, warm_up: int | None = None, **options: Any) -> Simulation: ...
    def free_run(self, *data: Any, warm_up: int | None = None, **options: Any) -> FreeRunEvaluation: ...
    def evaluate_horizon(self, *data: Any, horizon: int, **options: Any) -> HorizonEvaluation: ...
    def report(self, path: str | PathLike[str], *data: Any, horizon: int = ..., **options: Any) -> None: ...

class Posterior(Model):
    def linearize(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
        **options: Unpack[_Draw],
    ) -> Linearization: ...
    def to_casadi(self, **options: Unpack[_Graph]) -> Any: ...
    def to_control(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: float | None = None,
        history: ArrayLike | None = None,
        **options: Unpack[_Frozen],
    ) -> Any: ...
    def predict(
        self,
        obs: ArrayLike,
        action: ArrayLike | None = None,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
        **options: Unpack[_Draw],
    ) -> Prediction: ...
    def rollout(
        self,
        obs: ArrayLike,
        actions: ArrayLike,
        *,
        dt: ArrayLike | None = None,
        history: ArrayLike | None = None,
        noise: bool = False,
        **options: Unpack[_Draw],
    ) -> _Array: ...
    def draws(self, **options: Unpack[_Draw]) -> Draws: ...
    @overload
    def evaluate(self, data: Data | _Source, /, **options: Unpack[_EvaluateSource]) -> Evaluation: ...
    @overload
    def evaluate(
        self,
        obs: ArrayLike | None = None,
        action: ArrayLike | None = None,
        next_obs: ArrayLike | None = None,
        reward: ArrayLike | None = None,
        **options: Unpack[_Evaluate],
    ) -> Evaluation: ...
    @property
    def outputs(self) -> list[str]: ...
    @property
    def summary(self) -> Summary: ...

class _LogArrays(_Compute, total=False):
    time: ArrayLike
    episode: ArrayLike

class _LogSource(_Names, _Compute): ...

class _IdentifyWatch(TypedDict, total=False):
    progress: bool
    callback: Callable[[IdentifyProgress], bool | None]

class _Structure(_IdentifyWatch, IdentifyOptions): ...
class _IdentifyArrays(_LogArrays, _Structure): ...
class _IdentifySource(_LogSource, _Structure): ...
class _ResumeArrays(_LogArrays, _IdentifyWatch): ...
class _ResumeSource(_LogSource, _IdentifyWatch): ...

class ModelStructure:
    @property
    def states(self) -> int: ...
    @property
    def hidden(self) -> int: ...
    @property
    def integrators(self) -> int: ...
    @property
    def affine(self) -> bool: ...
    @property
    def odd(self) -> bool: ...
    @property
    def delays(self) -> list[int]: ...
    @property
    def weights(self) -> int: ...
    @property
    def error(self) -> float: ...

class IdentifySummary:
    @property
    def chosen(self) -> ModelStructure: ...
    @property
    def tried(self) -> list[ModelStructure]: ...
    @property
    def components(self) -> int: ...
    @property
    def warm_up(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def evaluations(self) -> int: ...
    @property
    def finished(self) -> bool: ...
    @property
    def warnings(self) -> list[_Warning]: ...

class IdentifyProgress:
    @property
    def stage(self) -> str: ...
    @property
    def fraction(self) -> float: ...
    @property
    def leader(self) -> ModelStructure: ...
    def model(self) -> StateSpaceModel: ...

class FreeRunEvaluation:
    @property
    def warnings(self) -> list[_Warning]: ...
    @property
    def warm_up(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def rmse(self) -> _Array: ...
    @property
    def coverage_90(self) -> float: ...
    @property
    def width_90(self) -> _Array: ...

class Simulation:
    @property
    def median(self) -> _Array: ...
    @property
    def q05(self) -> _Array: ...
    @property
    def q95(self) -> _Array: ...

class LinearSystem:
    @property
    def A(self) -> _Array: ...
    @property
    def B(self) -> _Array: ...
    @property
    def C(self) -> _Array: ...
    @property
    def D(self) -> _Array: ...
    @property
    def next_state(self) -> _Array: ...
    @property
    def obs(self) -> _Array: ...
    @property
    def dt(self) -> float: ...

class ModelState:
    def estimate(
        self, obs: ArrayLike, action: ArrayLike | None = None, dt: ArrayLike | None = None
    ) -> None: ...
    def step(self, action: ArrayLike | None = None, dt: float = 0.0) -> _Array: ...
    def update(self, obs: ArrayLike, action: ArrayLike | None = None, dt: float | None = None) -> None: ...
    def copy(self) -> ModelState: ...
    def linearize(self, action: ArrayLike | None = None, dt: float | None = None) -> LinearSystem: ...
    def to_control(self, action: ArrayLike | None = None, dt: float | None = None) -> Any: ...
    @property
    def model_sd(self) -> _Array: ...
    @property
    def noise_sd(self) -> _Array: ...
    @property
    def draws(self) -> _Array: ...
    @property
    def vector(self) -> _Array: ...

class StateSpaceModel(Model):
    @property
    def linear_baseline(self) -> StateSpaceModel: ...
    @property
    def summary(self) -> IdentifySummary: ...
    @overload
    def resume(self, data: Data | _Source, /, **options: Unpack[_ResumeSource]) -> StateSpaceModel: ...
    @overload
    def resume(
        self, obs: ArrayLike, action: ArrayLike | None = None, **options: Unpack[_ResumeArrays]
    ) -> StateSpaceModel: ...
    def best(self, components: int) -> StateSpaceModel: ...
    def to_casadi(self) -> Any: ...

@overload
def identify(data: Data | _Source, /, **options: Unpack[_IdentifySource]) -> StateSpaceModel: ...
@overload
def identify(
    obs: ArrayLike, action: ArrayLike | None = None, **options: Unpack[_IdentifyArrays]
) -> StateSpaceModel: ...

# A file from identify gives a StateSpaceModel.
def load(path: str | PathLike[str], simulator: Any = None) -> Any: ...
def run_command(arguments: Sequence[str]) -> int: ...
@overload
def fit(data: Data | _Source, /, **options: Unpack[_FitSource]) -> Posterior: ...
@overload
def fit(
    obs: ArrayLike | None = None,
    action: ArrayLike | None = None,
    next_obs: ArrayLike | None = None,
    reward: ArrayLike | None = None,
    **options: Unpack[_Fit],
) -> Posterior: ...
def resume(
    stopped: Posterior,
    obs: ArrayLike | Data | _Source | None = None,
    action: ArrayLike | None = None,
    next_obs: ArrayLike | None = None,
    reward: ArrayLike | None = None,
    **options: Unpack[_Resume],
) -> Posterior: ...

class Learner:
    def __init__(
        self,
        obs: ArrayLike | None = None,
        action: ArrayLike | None = None,
        next_obs: ArrayLike | None = None,
        reward: ArrayLike | None = None,
        *,
        capacity: int = 0,
        **options: Unpack[_Setup],
    ) -> None: ...
    def append(
        self,
        obs: ArrayLike | None = None,
        action: ArrayLike | None = None,
        next_obs: ArrayLike | None = None,
        reward: ArrayLike | None = None,
        **options: Unpack[_Rows],
    ) -> None: ...
    def train(self, steps: int, **options: Unpack[_Watch]) -> None: ...
    @property
    def posterior(self) -> Posterior: ...
    @property
    def rows(self) -> int: ...

class Parameter:
    @property
    def name(self) -> str: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def guess(self) -> float | None: ...

def real(name: str, guess: float | None = None) -> Parameter: ...
def positive(name: str, guess: float | None = None) -> Parameter: ...
def bounded(name: str, low: float, high: float, guess: float | None = None) -> Parameter: ...

class Inference:
    @property
    def warnings(self) -> list[_Warning]: ...
    @property
    def converged(self) -> bool: ...
    @property
    def reason(self) -> str: ...
    @property
    def elbo(self) -> float: ...
    @property
    def pareto_k(self) -> float: ...
    @property
    def evaluations(self) -> int: ...
    @property
    def failures(self) -> int: ...
    def mean(self, name: str) -> float: ...
    def sd(self, name: str) -> float: ...
    def quantile(self, name: str, probability: float) -> float: ...
    def correlation(self, first: str, second: str) -> float: ...
    def draws(self, name: str) -> _Array: ...

class Estimate:
    @property
    def name(self) -> str: ...
    @property
    def mean(self) -> float: ...
    @property
    def sd(self) -> float: ...
    @property
    def q05(self) -> float: ...
    @property
    def q95(self) -> float: ...
    @property
    def draws(self) -> _Array: ...

class CalibratedParameter(Estimate):
    @property
    def value(self) -> float: ...
    @property
    def identified(self) -> bool: ...

class Combination(Estimate):
    @property
    def parameters(self) -> list[str]: ...

class OutputNoise:
    @property
    def name(self) -> str: ...
    @property
    def sd(self) -> float: ...
    @property
    def correlation(self) -> float: ...
    @property
    def correlation_time(self) -> float: ...

class InitialState:
    @property
    def name(self) -> str: ...
    @property
    def episode(self) -> int: ...
    @property
    def mean(self) -> float: ...
    @property
    def sd(self) -> float: ...

class InputRank:
    @property
    def candidate(self) -> int: ...
    @property
    def information(self) -> float: ...
    @property
    def sd(self) -> list[float]: ...

# For credence._calibrate.
class FoundCalibration:
    parameters: list[CalibratedParameter]
    combinations: list[Combination]
    noise: list[OutputNoise]
    initial_states: list[InitialState]
    warnings: list[_Warning]
    converged: bool
    explained: bool
    segment: int
    rollouts: int
    failures: int
    seconds: float
    def report(
        self,
        rows: object,
        title: str | PathLike[str],
        data: Sequence[PathLike[str]],
        warnings: Sequence[str],
        /,
    ) -> bytes: ...

class SimulatorState:
    def __init__(
        self,
        name: str,
        measured_by: str = ...,
        rate_of: str = ...,
        guess: float = ...,
        spread: float = ...,
        low: float = ...,
        high: float = ...,
    ) -> None: ...
    @property
    def measured_by(self) -> str: ...

class SimulatorSpec:
    def __init__(
        self,
        batch: Callable[[_Array, _Array, _Array, _Array], tuple[_Array, str]],
        states: Sequence[SimulatorState],
        restarts: bool | None,
    ) -> None: ...
    def calibrate(
        self, parameters: Sequence[Parameter], rows: object, /, **options: object
    ) -> FoundCalibration: ...
    def simulate(self, found: FoundCalibration, rows: object, warm_up: int, /) -> _Array: ...
    def rank_inputs(
        self, found: FoundCalibration, candidates: Sequence[Sequence[float]], /
    ) -> list[InputRank]: ...

def episodes_of(data: Data, /) -> tuple[list[int], list[str], list[str]]: ...
def write_file(path: PathLike[str], content: bytes, /) -> None: ...
def require_writable(path: PathLike[str], /) -> None: ...
def calibrate_flags() -> list[tuple[str, str, str, Literal["count", "number"]]]: ...
def infer(
    parameters: Sequence[Parameter],
    log_density: Callable[[_Array], ArrayLike],
    **options: Unpack[InferOptions],
) -> Inference: ...

class _Agent:
    def run(self, episodes: int, *, progress: bool = True) -> list[float]: ...
    def begin_episode(self) -> None: ...
    def act(self, obs: ArrayLike) -> Any: ...

class _Planning(TypedDict, total=False):
    horizon: int
    candidates: int
    elites: int
    rounds: int
    disagreement_penalty: float
    reward: Callable[[_Array, _Array, _Array], float]
    terminated: Callable[[_Array], bool]
    limits: Mapping[str, tuple[float | None, float | None]]
    probability: float

class _PlanningAgent(_Planning, _Settings): ...

class Planner:
    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        *,
        dt: float = ...,
        seed: int = ...,
        **options: Unpack[_Planning],
    ) -> None: ...
    @overload
    def plan(self, state: ModelState) -> _Array: ...
    @overload
    def plan(self, draws: Draws, obs: ArrayLike, history: ArrayLike | None = None) -> _Array: ...
    def reset(self) -> None: ...
    @property
    def meets_limits(self) -> bool: ...
    @property
    def risk(self) -> float: ...

class ModelAgent(_Agent):
    def __init__(
        self, env: Any, *, draws: int = ..., random_steps: int = ..., **options: Unpack[_PlanningAgent]
    ) -> None: ...
    @property
    def posterior(self) -> Posterior | None: ...

class ValueAgent(_Agent):
    def __init__(
        self,
        env: Any,
        *,
        hidden: Sequence[int] = ...,
        discount: float = ...,
        value_scale: float = ...,
        noise_scale: float = ...,
        components: int = ...,
        particles: int = ...,
        batch: int = ...,
        learning_rate: float = ...,
        steps_per_row: float = ...,
        epsilon: float = ...,
        **options: Unpack[_Seeded],
    ) -> None: ...
    def values(self, obs: ArrayLike) -> _Array: ...
