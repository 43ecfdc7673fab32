#include <credence/learner.hpp>

#include "host/log/episodes.hpp"
#include "tests/host/model/contract/contract.hpp"
#include "tests/support/samples.hpp"

namespace credence::test {
namespace {

/// The sensor's noise is not the plant's, which a model of transitions can tell only from a history.
Model fitted(const Log& log) {
  return fit(
      detail::to_transitions(log),
      {.model = {.hidden = {}, .likelihood = Likelihood::gaussian, .history = 8}, .compute = kOneCpuThread});
}

Model identified(const Log& log) {
  return identify(log, {.states = 1, .hidden = 0, .compute = kOneCpuThread});
}

INSTANTIATE_TEST_SUITE_P(Fit, EveryModel, testing::Values(Kind{fitted}));
INSTANTIATE_TEST_SUITE_P(Identify, EveryModel, testing::Values(Kind{identified}));

}  // namespace
}  // namespace credence::test
