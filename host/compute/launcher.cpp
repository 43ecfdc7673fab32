#include "host/compute/launcher.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "kernels/common/require.hpp"

namespace credence::detail {

Launch how_launched() {
  const char* variable = std::getenv("PMIX_RANK") != nullptr ? "PMIX_RANK" : "PMI_RANK";
  const char* rank = std::getenv(variable);
  if (rank == nullptr) return Launch::alone;
  if (const char* stated = std::getenv("CREDENCE_MPI")) {
    const std::string_view choice = stated;
    require(choice == "0" || choice == "1", "the variable CREDENCE_MPI is '{}'; it must be 0 or 1", choice);
    return choice == "1" ? Launch::rank : Launch::alone;
  }
  // A scheduler's own process belongs to another user, and cannot be read.
  std::ifstream parents_variables(fmt::format("/proc/{}/environ", getppid()));
  const std::string own = fmt::format("{}={}", variable, rank);
  for (std::string entry; std::getline(parents_variables, entry, '\0');) {
    if (entry == own) return Launch::rank_child;
  }
  return Launch::rank;
}

}  // namespace credence::detail
