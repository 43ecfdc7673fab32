#pragma once

#include <credence/model.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace credence::cli {

/// Loads a calibration with its MuJoCo model or FMU, whose libraries are Python's.
using SimulatorLoader =
    std::function<Model(const std::filesystem::path& model, const std::filesystem::path& simulator)>;

/// Runs the command that `arguments` (without the program's name) ask for, and gives its exit status.
int run(const std::vector<std::string>& arguments, SimulatorLoader loader = {});

/// That of the running command; empty outside Python.
SimulatorLoader& simulator_loader();

}  // namespace credence::cli
