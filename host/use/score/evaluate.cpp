// One-step scores.
#include <credence/evaluate.hpp>

#include <numeric>

#include "host/model/draws/questions.hpp"
#include "host/model/draws/row_scores.hpp"

namespace credence {

Evaluation evaluate(const Posterior& posterior, const ReplayBuffer& data, const DrawOptions& options) {
  const detail::PosteriorState& state = detail::state_of(posterior);
  detail::check_data(state.model, data, true);
  std::vector<std::uint32_t> rows(data.size());
  std::iota(rows.begin(), rows.end(), 0);
  return detail::score_rows(state, state.shares, data, rows, options);
}

}  // namespace credence
