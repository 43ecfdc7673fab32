#pragma once

#include <credence/io.hpp>

namespace credence::cli {

/// Reads workbooks, Parquet files, ROS bags and PX4 logs by running the Python package's readers, if this
/// program was started by that package's `credence` command, which names its interpreter in CREDENCE_PYTHON.
/// Otherwise it is empty.
io::FrameReader python_reader();

}  // namespace credence::cli
