// One-step scores.
#include <credence/evaluate.hpp>

#include <numeric>

#include "host/log/columns.hpp"
#include "host/log/training_rows.hpp"
#include "host/model/draws/questions.hpp"
#include "host/model/draws/row_scores.hpp"
#include "host/use/score/suspects.hpp"

namespace credence {

Evaluation evaluate(const Posterior& posterior, const ReplayBuffer& data, const DrawOptions& options) {
  const detail::PosteriorState& state = detail::state_of(posterior);
  Columns counted = posterior.columns();
  counted.clipped_below = counted.clipped_above = {};
  detail::add_names(counted.keep, data.columns().keep);
  return detail::score_with_suspects(data, [&](const ReplayBuffer& given) -> Evaluation {
    detail::check_data(state.model, given, true);
    const std::optional<ReplayBuffer> unwrapped = detail::filtered_rows(given, counted);
    std::vector<std::uint32_t> rows(given.size());
    std::iota(rows.begin(), rows.end(), 0);
    return detail::score_rows(state, state.shares, unwrapped ? *unwrapped : given, rows, options);
  });
}

}  // namespace credence
