"""`calibrate` on the logs of real machines, under CREDENCE_DATA.

python bench/calibrate/measured.py pendulum|tanks|emps
"""

import argparse
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import credence

Array = NDArray[np.float64]

MEASURED = Path(os.environ.get("CREDENCE_DATA", "../shared/data")) / "measured"
WARM_UP = 50
PENDULUM = Path(__file__).with_name("double_pendulum.xml")
CALIBRATED_RUNS, HELD_OUT_RUNS = ("055640", "060143", "060329"), ("055903", "060245", "060440")
AHEAD = 0.5  # in seconds


def show(result: credence.Calibration) -> None:
    print(f"{result.rollouts} roll-outs in {result.seconds:.0f} s, in runs of up to {result.segment} rows")
    print(result)


def windows_of(run: Mapping[str, Array], names: list[str]) -> Array:
    """Windows × rows × columns. Each lasts AHEAD, and begins where the one before it ended."""
    steps = round(AHEAD / np.mean(np.diff(run["time"])))
    rows = np.arange(0, len(run["time"]) - steps, steps)[:, None] + np.arange(steps + 1)
    return np.stack([run[name][rows] for name in names], axis=-1)


def pendulum(seed: int, threads: int) -> None:
    """Both models start each window from its first logged row, and see only the torques after it."""
    obs, action = ["pos1", "pos2", "vel1", "vel2"], ["tau1", "tau2"]

    def read(*runs: str) -> credence.Data:
        paths = [MEASURED / f"double_pendulum/20220812-{run}-PM_measured.csv" for run in runs]
        return credence.read(paths, obs=obs, action=action, time="time", angles=obs[:2])

    bounds = {"body.upper.mass": (0.1, 1.5), "body.fore.mass": (0.1, 1.5)}
    for joint in ("shoulder", "elbow"):
        bounds |= {f"joint.{joint}.{field}": (0.0, 0.3) for field in ("damping", "frictionloss")}
        bounds[f"joint.{joint}.armature"] = (0.0, 0.03)
    training = read(*CALIBRATED_RUNS)
    result = credence.calibrate(PENDULUM, bounds, training, draws=200, seed=seed, threads=threads)
    show(result)
    network = credence.fit(training, seed=seed, threads=threads)

    misses: dict[str, list[Array]] = {"calibrate": [], "fit": []}
    for run in HELD_OUT_RUNS:
        signals = read(run).signals
        y, u, t = (windows_of(signals, names) for names in (obs, action, ["time"]))
        episodes = np.repeat(np.arange(len(y)), y.shape[1])
        rows = [np.concatenate(part) for part in (y, u, t)]
        band = result.simulate(rows[0], rows[1], time=rows[2], episode=episodes, warm_up=1, draws=1)
        simulated = band.median.reshape(y.shape)
        misses["calibrate"].append(simulated[:, -1] - y[:, -1])
        paths = (network.rollout(y[k, 0], u[k, :-1], dt=np.diff(t[k, :, 0])) for k in range(len(y)))
        misses["fit"].append(np.array([np.median(path[:, -1], axis=0) for path in paths]) - y[:, -1])
    print(f"RMSE {AHEAD} s ahead on {', '.join(HELD_OUT_RUNS)}: {', '.join(obs)}")
    for name, parts in misses.items():
        for part in parts:
            part[:, :2] = (part[:, :2] + np.pi) % (2 * np.pi) - np.pi
        by_run = [np.sqrt(np.mean(part**2, axis=0)).round(3).tolist() for part in parts]
        print(f"  {name:<10}", np.sqrt(np.mean(np.vstack(parts) ** 2, axis=0)).round(3), "by run:", *by_run)


def two_tanks(p: Mapping[str, Array], first: Array, pump: Array) -> Array:
    """Torricelli's law, in volts and seconds. Both tanks overflow at 10, the upper in part into the lower."""
    upper, lower, levels = p["upper"], first[:, 0] - p["offset"], np.empty(pump.shape)
    step = 2.0  # half a row
    for row in range(pump.shape[1]):
        levels[:, row] = lower + p["offset"]
        for _ in range(2):
            between = np.sqrt(np.maximum(upper, 0))
            upper = upper + step * (p["k4"] * pump[:, row] - p["k1"] * between)
            spilt = np.maximum(upper - 10, 0)
            upper = upper - spilt
            lower = lower + step * (p["k2"] * between - p["k3"] * np.sqrt(np.maximum(lower, 0)))
            lower = np.minimum(lower + p["spill"] * spilt, 10 - p["offset"])
    return levels


def carriage(p: Mapping[str, Array], first: Array, volts: Array) -> Array:
    """M q'' = gain u − Fv q' − Fc sign(q') − offset, in which dry friction can stop it but not reverse it."""
    step, gain = 0.005, 35.15065188  # the gain, in N/V, is the benchmark's
    position, speed, positions = first[:, 0].copy(), p["speed"], np.empty(volts.shape)
    pushes = (gain * volts.T - p["offset"]) * step / p["mass"]
    kept, grip = 1 - step * p["viscous"] / p["mass"], step * p["coulomb"] / p["mass"]
    for row, push in enumerate(pushes):
        positions[:, row] = position
        free = kept * speed + push
        later = free - np.minimum(np.maximum(free, -grip), grip)
        position += step / 2 * (speed + later)
        speed = later
    return positions


def free_runs(
    simulate: Callable[..., Array],
    bounds: Mapping[str, tuple[float, float]],
    states: Mapping[str, tuple[float, float]],
    records: list[tuple[Array, Array]],
    seed: int,
    threads: int,
) -> None:
    """Calibrates on the first record, and scores each after its warm-up."""
    result = credence.calibrate(
        simulate, bounds, obs=records[0][0], action=records[0][1], states=states, batch=True, seed=seed
    )
    show(result)
    hybrid = result.learn_residual(seed=seed, threads=threads)
    for title, (y, u) in zip(("training", "test"), records, strict=True):
        for name, model in (("physics", result), ("physics and the learned residual", hybrid)):
            scores = model.free_run(y, u, warm_up=WARM_UP)
            print(
                f"{title} record, {name}: RMSE {scores.rmse[0]:.3g}, {scores.coverage_90:.0%} in the 90% band"
            )


def record_of(file: str, obs: str, action: str) -> tuple[Array, Array]:
    signals = credence.read(MEASURED / file, obs=[obs], action=[action]).signals
    return signals[obs], signals[action]


def tanks(seed: int, threads: int) -> None:
    records = [record_of("cascaded_tanks/dataBenchmark.csv", f"y{run}", f"u{run}") for run in ("Est", "Val")]
    bounds = dict.fromkeys(("k1", "k2", "k3", "k4"), (0.005, 0.3)) | {
        "spill": (0.0, 2.0),
        "offset": (-3.0, 3.0),
    }
    free_runs(two_tanks, bounds, {"upper": (0, 10)}, records, seed, threads)


def emps(seed: int, threads: int) -> None:
    """Every fifth position, with the mean of the five voltages that follow it."""
    records = []
    for file in ("emps/DATA_EMPS.mat", "emps/DATA_EMPS_PULSES.mat"):
        position, volts = (signal[: len(signal) // 5 * 5] for signal in record_of(file, "qm", "vir"))
        records.append((position[::5], volts.reshape(-1, 5).mean(axis=1)))
    bounds = {"mass": (20.0, 300.0), "viscous": (0.0, 600.0), "coulomb": (0.0, 60.0), "offset": (-20.0, 20.0)}
    free_runs(carriage, bounds, {"speed": (-0.2, 0.2)}, records, seed, threads)


def main() -> None:
    studies = {"pendulum": pendulum, "tanks": tanks, "emps": emps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=0)
    flags = parser.parse_args()
    warnings.showwarning = lambda message, *_, **__: print("warning:", message)
    studies[flags.study](flags.seed, flags.threads)


if __name__ == "__main__":
    main()
