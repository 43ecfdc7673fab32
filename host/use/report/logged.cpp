#include "host/use/report/logged.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/base/turns.hpp"
#include "host/model/network/state.hpp"
#include "host/model/state_space/identified.hpp"

namespace credence::report {

std::string describe_runaway(const Fan& fan, const Columns& columns) {
  const Runaway& runaway = fan.runaway.value();
  return fmt::format(
      "the rollout from {} runs away: at step {}, the mean or the 90% band of '{}' lies far outside "
      "the logged range, and says nothing of the system from there on",
      fan.start, runaway.step, columns.outputs()[runaway.output]);
}

std::vector<double> logged_outputs(const StateSpaceModel& model, const Log& log, const Fan& fan) {
  const detail::Units& units = detail::state_of(model).units;
  const std::size_t width = log.obs.size();
  std::vector<double> outputs(fan.q50.size());
  for (int j = 0; j < std::ssize(log.obs) && fan.horizon > 0; ++j) {
    const int obs = units.obs_of_output[j];
    double last = fan.q50[obs];
    for (int step = 0; step < fan.horizon; ++step) {
      double& value = outputs[step * width + obs] = log.obs[obs][fan.start + 1 + step];
      if (j < units.angles && !std::isnan(value))
        last = value = detail::nearest_turn(value, last, units.output_scale[j]);
    }
  }
  return outputs;
}

std::vector<double> logged_outputs(const Posterior& model, const ReplayBuffer& data, std::size_t start,
                                   int steps) {
  std::vector<double> outputs;
  std::vector<double> obs(data[start].obs.begin(), data[start].obs.end());
  for (int step = 0; step < steps; ++step) {
    const Row row = data[start + step];
    detail::state_of(model).model.transform.follow(obs, row.next_obs);
    outputs.insert(outputs.end(), obs.begin(), obs.end());
    outputs.insert(outputs.end(), row.targets.begin(), row.targets.end());
  }
  return outputs;
}

}  // namespace credence::report
