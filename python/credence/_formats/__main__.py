"""Run by the C++ command as `python -m credence._formats KIND PATH [NAME...]`.

Writes one line of JSON that describes the frame or gives an error, and then its arrays as doubles.
"""

import signal
import sys
from pathlib import Path

from credence._formats import read_frame

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the command reports an interruption
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # the libraries print what they find
    header, arrays = read_frame(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
    output.writelines([header, b"\n", *(array.data for array in arrays)])
    output.flush()
