#include "host/learn/calibrate/descent.hpp"

#include <algorithm>

namespace credence::calibration {

namespace {

/// A descent ends after so many steps in a row that gain less than so many nats.
constexpr int kMostStalls = 3;
constexpr double kStalledGain = 0.02;

}  // namespace

bool descend(Fit& fit, int steps, double tolerance, const std::function<void()>& update_noise) {
  const double negligible_gain = fit.u().size() * tolerance * tolerance / 2;
  int step = 0, stalls = 0;
  bool settled = false;
  const auto progress = [&](const auto& field) {
    field("step", step);
    field("stalls", stalls);
    field("settled", settled);
    fit.fields(field);
  };
  const std::string key = fit.rollouts().key_of(fit.simulated());
  if (fit.rollouts().recall(key, progress)) fit.refresh();
  while (!settled && step < steps) {
    if (step > 0) fit.test_sparsity();
    fit.settle_states();
    update_noise();
    const double gain = fit.step();
    stalls = gain < kStalledGain ? stalls + 1 : 0;
    settled = stalls == kMostStalls || std::max(gain / 4, fit.remaining_gain()) < negligible_gain;
    ++step;
    fit.rollouts().keep(key, progress);
  }
  return settled;
}

}  // namespace credence::calibration
