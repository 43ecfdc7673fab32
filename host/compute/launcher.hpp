#pragma once

namespace credence::detail {

enum class Launch {
  alone,      ///< no MPI launcher is involved, or the variable CREDENCE_MPI is 0
  rank,       ///< a launcher started this process, or CREDENCE_MPI is 1
  rank_child  ///< it has only inherited the variables of another program that a launcher started
};

Launch how_launched();

}  // namespace credence::detail
