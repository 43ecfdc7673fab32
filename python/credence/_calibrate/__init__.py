"""`calibrate`: the adapters for a user's simulator, and the files that a result is saved as."""

from credence._calibrate.call import calibrate
from credence._calibrate.result import Calibration, HybridModel, load

__all__ = ["Calibration", "HybridModel", "calibrate", "load"]
