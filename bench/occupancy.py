"""Prints each CUDA kernel's registers and spills as ptxas reports them, and the occupancy that follows.

It compiles the kernels again with a build's own commands, and needs no GPU.
The exit status is 1 if a kernel spills.
"""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Every block of the library, and Thrust's, has 256 threads.
BLOCK_WARPS, WARP_THREADS = 8, 32
# A processor has four schedulers, each with a quarter of its registers, and gives them to a warp in units.
SCHEDULERS, SCHEDULER_REGISTERS, REGISTER_UNIT = 4, 16384, 256


@dataclass(frozen=True)
class Processor:
    """From the technical specifications in the CUDA programming guide."""

    warps: int
    shared_kb: int
    reserved_kb: int  # of shared memory, for each block


PROCESSORS = {75: Processor(32, 64, 0), 80: Processor(64, 164, 1), 90: Processor(64, 228, 1)}
REPORT = re.compile(
    r"Compiling entry function '(\w+)'.*?(\d+) bytes spill stores, (\d+) bytes spill loads"
    r".*?Used (\d+) registers",
    re.DOTALL,
)


def resident_blocks(registers: int, processor: Processor) -> int:
    of_warp = math.ceil(registers * WARP_THREADS / REGISTER_UNIT) * REGISTER_UNIT
    return min(SCHEDULER_REGISTERS // of_warp * SCHEDULERS, processor.warps) // BLOCK_WARPS


def kernel_name(symbol: str) -> str | None:
    """None for the empty kernel with which Thrust asks for the architecture."""
    name = subprocess.run(["c++filt", symbol], check=True, capture_output=True, text=True).stdout
    if functor := re.search(r"SlabSum<\w+>|Rollout(Reduction|Quantiles)", name):
        return functor[0]
    name = re.sub(r"<\([\w:]+\)", "<", name)  # an enumerator is shown as its number
    own = re.search(r"(\w+_kernel(<.*?>)?)\(", name)
    return own[1] if own else None


def ptxas_report(entry: dict[str, str], architecture: int) -> str:
    words = shlex.split(entry["command"])
    flags = [word for word in words[: words.index("-c")] if not re.search(r"arch=|Werror", word)]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *flags,
            f"-arch=sm_{architecture}",
            "-Xptxas=-v",
            "-cubin",
            entry["file"],
            "-o",
            f"{folder}/out",
        ]
        result = subprocess.run(command, cwd=entry["directory"], check=False, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return result.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--architecture", type=int, choices=PROCESSORS, default=90)
    arguments = parser.parse_args()
    processor = PROCESSORS[arguments.architecture]
    commands = arguments.build / "compile_commands.json"
    entries = json.loads(commands.read_text()) if commands.is_file() else []
    kernels = [entry for entry in entries if "credence_kernels.dir" in entry["command"]]
    if not kernels:
        parser.error(f"{arguments.build} has not been configured with CUDA")

    print("| file | kernel | registers | spilled bytes | blocks | occupancy | with shared memory up to |")
    print("|---|---|---|---|---|---|---|")
    spilled = 0
    for entry in kernels:
        found = REPORT.findall(ptxas_report(entry, arguments.architecture))
        rows = [
            (name, int(registers), int(stores) + int(loads))
            for symbol, stores, loads, registers in found
            if (name := kernel_name(symbol))
        ]
        if not rows:
            raise SystemExit(f"ptxas reported no kernel of {entry['file']}")
        for kernel, registers, spills in sorted(rows):
            blocks = resident_blocks(registers, processor)
            spilled += spills
            print(
                f"| `{Path(entry['file']).name}` | `{kernel}` | {registers} | {spills} | {blocks} "
                f"| {100 * blocks * BLOCK_WARPS / processor.warps:g}% "
                f"| {processor.shared_kb // blocks - processor.reserved_kb} KB |"
            )
    return 1 if spilled else 0


if __name__ == "__main__":
    sys.exit(main())
