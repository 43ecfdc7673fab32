"""Exports a DC motor from OpenModelica as an FMU, and calibrates it on a log that SciPy simulates.

python bench/calibrate/openmodelica.py [--omc PROGRAM]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter, lsim

import credence

MODEL = """
model Motor
  parameter Real R = 1 "Resistance";
  parameter Real L = 0.2 "Inductance";
  parameter Real k = 0.3 "Torque constant";
  parameter Real J = 0.05 "Inertia";
  parameter Real b = 0.01 "Damping";
  input Real voltage;
  output Real current(start = 0, fixed = true);
  output Real angle(start = 0, fixed = true);
  Real speed(start = 0, fixed = true);
equation
  L * der(current) = voltage - R * current - k * speed;
  J * der(speed) = k * current - b * speed;
  der(angle) = speed;
end Motor;
"""
EXPORT = 'loadFile("Motor.mo"); buildModelFMU(Motor, version = "2.0", fmuType = "cs"); getErrorString();'
TRUTH = {"R": 2.0, "L": 0.5, "k": 0.6, "J": 0.03, "b": 0.04}
BOUNDS = {"R": (0.2, 10), "L": (0.05, 2), "k": (0.05, 2), "J": (0.005, 0.2), "b": (0, 0.3)}
FIRST_SPEED, ROWS, DT, NOISE_SD, NOISE_CORRELATION = 1.5, 200, 0.02, 0.02, 0.7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--omc", default="omc", help="conda-forge's omcompiler has it")
    parser.add_argument("--step", type=float, help="the FMU takes one Euler step in each (default: refined)")
    parser.add_argument("--threads", type=int, default=0)
    flags = parser.parse_args()

    random = np.random.default_rng(1)
    time, voltage = DT * np.arange(ROWS), np.repeat(random.uniform(-3, 3, ROWS // 10), 10)
    r, inductance, k, inertia, b = TRUTH.values()
    dynamics = [[-r / inductance, 0, -k / inductance], [0, 0, 1], [k / inertia, 0, -b / inertia]]
    system = (dynamics, [[1 / inductance], [0], [0]], np.eye(2, 3), np.zeros((2, 1)))
    exact = lsim(system, voltage, time, X0=[0, 0, FIRST_SPEED], interp=False)[1]
    shocks = random.normal(0, NOISE_SD * np.sqrt(1 - NOISE_CORRELATION**2), exact.shape)
    current, angle = (exact + lfilter([1], [1, -NOISE_CORRELATION], shocks, axis=0)).T

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "Motor.mo").write_text(MODEL)
        (folder / "export.mos").write_text(EXPORT)
        subprocess.run([flags.omc, "export.mos"], cwd=folder, check=True)
        result = credence.calibrate(
            folder / "Motor.fmu",
            BOUNDS,
            {"time": time, "voltage": voltage, "current": current, "angle": angle},
            obs=["current", "angle"],
            action=["voltage"],
            time="time",
            step=flags.step,
            threads=flags.threads,
            seed=1,
        )
    print(f"{result.rollouts} roll-outs in {result.seconds:.0f} s\n{result}")
    errors = {name: (p.mean - TRUTH[name]) / p.sd for name, p in result.parameters.items()}
    errors |= {s.name: (s.mean - FIRST_SPEED) / s.sd for s in result.initial_states if s.name == "speed"}
    print("errors in standard deviations:", *(f"{name} {error:+.1f}" for name, error in errors.items()))
    sys.exit(not result.converged or max(map(abs, errors.values())) > 3)


if __name__ == "__main__":
    main()
