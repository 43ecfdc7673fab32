#include "host/model/draws/network_state.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "host/model/draws/draws_forecast.hpp"
#include "host/model/linear_system.hpp"
#include "host/model/network/run_network.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

namespace {

/// The draws behind a state that was asked for none, and the fewest particles with noise.
constexpr int kLeastParticles = 32;

/// The row becomes the newest of the history.
void push_history(std::span<double> history, std::span<const double> obs, std::span<const double> action) {
  if (history.empty()) return;
  std::shift_right(history.begin(), history.end(), std::ssize(obs) + std::ssize(action));
  std::ranges::copy(action, std::ranges::copy(obs, history.begin()).out);
}

/// Stops each observation at its walls, and gives each quaternion a length of 1, as a rollout does.
void constrain(const NetworkModel& model, std::span<double> obs) {
  for (std::size_t j = 0; j < obs.size(); ++j)
    obs[j] = std::clamp(obs[j], model.saturation[j].low.value_or(-HUGE_VAL),
                        model.saturation[j].high.value_or(HUGE_VAL));
  for (auto parts = model.transform.quaternions(); !parts.empty(); parts = parts.subspan(4)) {
    const double length =
        std::hypot(std::hypot(obs[parts[0]], obs[parts[1]]), std::hypot(obs[parts[2]], obs[parts[3]]));
    for (const int part : parts.first(4)) obs[part] /= length > 0 ? length : 1;
  }
}

std::span<const double> row_of(std::span<const double> table, const LoggedRows& rows, std::size_t row) {
  return table.subspan(row * (table.size() / rows.size()), table.size() / rows.size());
}

bool is_complete(std::span<const double> obs) {
  return std::ranges::none_of(obs, [](double value) { return std::isnan(value); });
}

/// The time between a slow sensor's samples; 0 for a model that was learned from every row.
double slow_step(const Standardiser& units) {
  return units.usual_span.empty() ? 0 : units.usual_span[0] * units.usual_dt;
}

}  // namespace

NetworkState::NetworkState(const NetworkDynamics& dynamics, const DrawOptions& draws)
    : dynamics_(&dynamics), options_(draws), width_(model().transform.obs()) {
  const Transform& transform = model().transform;
  const Standardiser& units = transform.standardiser;
  const std::size_t inputs = transform.actions();
  ModelSet models{.count = checked_draw_count(model(), draws.count > 0 ? draws.count : kLeastParticles)};
  draw_models(dynamics.networks(), dynamics.networks().shares, draws.seed, models);
  const std::size_t noisy = (kLeastParticles + models.count - 1) / models.count * models.count;
  size_ = width_ + transform.history() * (width_ + inputs);
  particles_.resize((1 + models.count + noisy) * (size_ + width_));
  models_ = std::make_shared<const ModelSet>(std::move(models));
  shocks_.resize(noisy * width_);
  features_.resize(transform.inputs());
  units_.resize(model().network.units_before(model().network.layer_count()));
  sums_ = last_variances_ = std::vector<double>(width_);
  mean_action_.resize(inputs);
  last_.resize(size_);

  for (std::size_t k = 0; usual_.size() < width_; ++k) {
    const int j = static_cast<int>(usual_.size());
    const bool angle = transform.is_angle(j);
    usual_.push_back(angle ? std::atan2(units.input_shift[k], units.input_shift[k + 1]) / transform.radians(j)
                           : units.input_shift[k]);
    spread_.push_back(angle ? 1 / transform.radians(j) : units.input_scale[k]);
    if (angle) ++k;
  }
  for (int k = transform.state_features(); usual_.size() < width_ + inputs; ++k) {
    usual_.push_back(transform.discrete() ? 0 : units.input_shift[k]);
    spread_.push_back(transform.discrete() || transform.is_steady(k) ? 0 : units.input_scale[k]);
  }
  const std::vector<double> unknown(width_, NAN);
  const double dt = 0;
  estimate({unknown, std::span(usual_).last(inputs), {&dt, 1}});
}

void NetworkState::place(const Question& question) {
  for (std::size_t p = 0; p < particles(); ++p) {
    auto out = std::ranges::copy(question.obs, particle(p).begin()).out;
    for (int lag = 1; lag <= model().transform.history(); ++lag)
      out = std::ranges::copy(question.action_at(lag), std::ranges::copy(question.obs_at(lag), out).out).out;
  }
  steps_ = 0, parts_ = 0, elapsed_ = 0;
}

void NetworkState::start_at(const LoggedRows& rows, std::size_t first) {
  const auto value_at = [&](std::size_t row, std::size_t j) { return rows.obs[row * width_ + j]; };
  // The system is taken to have stood at each observation's first value.
  const auto first_value = [&](std::size_t j) {
    std::size_t row = first;
    while (row + 1 < rows.size() && std::isnan(value_at(row, j))) ++row;
    return value_at(row, j);
  };
  for (std::size_t j = 0; j < width_; ++j) sums_[j] = std::isnan(first_value(j)) ? usual_[j] : first_value(j);
  place({sums_, rows.actions.subspan(first * mean_action_.size(), mean_action_.size())});
  // One that has no value may be anywhere in the training log's range.
  Random random({options_.seed, Purpose::shocks}, 1);
  for (std::size_t j = 0; j < width_; ++j) {
    for (std::size_t p = 1 + models_->count; p < particles() && std::isnan(first_value(j)); ++p)
      particle(p)[j] += spread_[j] * random.normal();
  }
}

void NetworkState::estimate(const LoggedRows& rows) {
  if (estimate_from_samples(rows)) return;
  // Nothing before a whole history of complete rows matters.
  std::size_t first = rows.size();
  for (int complete = 0; first > 0 && complete <= model().transform.history();)
    complete = is_complete(row_of(rows.obs, rows, --first)) ? complete + 1 : 0;
  start_at(rows, first);
  for (std::size_t row = first; row < rows.size(); ++row) {
    measure(row_of(rows.obs, rows, row));
    advance(row_of(rows.actions, rows, row), rows.dt[row]);
  }
}

// A slow sensor's history is spaced by its own steps. So only complete rows that are about a step apart are
// read, counting back from the latest.
bool NetworkState::estimate_from_samples(const LoggedRows& rows) {
  const Transform& transform = model().transform;
  const double slow = slow_step(transform.standardiser);
  std::array<std::size_t, limits::kHistory + 1> samples{};
  int count = 0;
  double apart = HUGE_VAL;
  for (std::size_t row = rows.size(); slow > 0 && row-- > 0 && count <= transform.history();) {
    apart += transform.step(rows.dt[row]);
    if (is_complete(row_of(rows.obs, rows, row)) && apart + transform.step(rows.dt[row]) * 1.5 > slow)
      samples[count++] = row, apart = 0;
  }
  if (count == 0) return false;
  start_at(rows, samples[count - 1]);
  for (std::size_t row = samples[count - 1]; row < rows.size(); ++row) {
    if (count > 0 && row == samples[count - 1]) measure(row_of(rows.obs, rows, samples[--count]));
    const bool long_enough = lengthen(row_of(rows.actions, rows, row), rows.dt[row]);
    const bool sample_is_near =
        count > 0 &&
        static_cast<double>(samples[count - 1] - row - 1) * transform.step(rows.dt[row]) < slow / 2;
    if ((long_enough && !sample_is_near) || row + 1 == rows.size()) move_particles();
    if (long_enough && !sample_is_near) end_step();
  }
  return true;
}

void NetworkState::update(const LoggedRows& recent) {
  if (estimate_from_samples(recent)) return;
  measure(recent.obs.last(width_));
  advance(recent.actions.last(mean_action_.size()), recent.dt.back());
}

void NetworkState::measure(std::span<const double> obs) {
  for (std::size_t j = 0; j < width_; ++j) {
    if (std::isnan(obs[j])) continue;
    if (parts_ > 0) end_step();
    for (std::size_t p = 0; p < particles(); ++p) particle(p)[j] = obs[j];
  }
}

std::pair<double, double> NetworkState::variances(std::size_t obs) const {
  const auto of = [&](std::size_t p) { return particles_[p * (size_ + width_) + obs]; };
  const std::size_t count = models_->count, noisy = particles() - 1 - count;
  double mean = 0, between = 0, noise = 0;
  for (std::size_t d = 0; d < count; ++d) mean += (of(1 + d) - of(0)) / static_cast<double>(count);
  for (std::size_t d = 0; d < count; ++d) between += std::pow(of(1 + d) - of(0) - mean, 2);
  for (std::size_t n = 0; n < noisy; ++n) noise += std::pow(of(1 + count + n) - of(1 + n % count), 2);
  return {between / static_cast<double>(count), noise / static_cast<double>(noisy)};
}

void NetworkState::step(std::span<const double> action, double dt, Expectation& expected) {
  for (std::size_t j = 0; j < width_; ++j) {
    const auto [between, noise] = variances(j);
    expected.centre[j] = particles_[j];
    expected.model_sd[j] = std::sqrt(between);
    expected.noise_sd[j] = std::sqrt(noise);
    for (int d = 0; d < draws(); ++d) expected.draws[d * width_ + j] = particle(1 + d)[j];
  }
  advance(action, dt);
}

void NetworkState::advance(std::span<const double> action, double dt) {
  const bool ends = lengthen(action, dt);
  move_particles();
  if (ends) end_step();
}

bool NetworkState::lengthen(std::span<const double> action, double dt) {
  const Transform& transform = model().transform;
  if (parts_++ == 0) {
    std::ranges::copy(vector(), last_.begin());
    for (std::size_t j = 0; j < width_; ++j) {
      const auto [between, noise] = variances(j);
      last_variances_[j] = between + noise;
    }
    // Each observation's shocks are scaled to a variance of exactly 1, since there are few of them.
    Random random({options_.seed, Purpose::shocks, steps_++});
    std::ranges::fill(sums_, 0);
    for (std::size_t i = 0; i < shocks_.size(); ++i)
      sums_[i % width_] += std::pow(shocks_[i] = random.normal(), 2);
    const auto noisy = static_cast<double>(particles() - 1 - models_->count);
    for (std::size_t i = 0; i < shocks_.size(); ++i) shocks_[i] *= std::sqrt(noisy / sums_[i % width_]);
    for (std::size_t p = 0; p < particles(); ++p)
      std::ranges::copy(particle(p).first(width_), particle(p).begin() + size_);
  }
  elapsed_ += transform.step(dt);
  for (std::size_t k = 0; k < action.size(); ++k)
    mean_action_[k] = parts_ == 1 || transform.discrete()
                          ? action[k]
                          : mean_action_[k] + (action[k] - mean_action_[k]) / parts_;
  last_rows_ = parts_, last_dt_ = elapsed_ / parts_;
  return elapsed_ + transform.step(dt) / 2 >= slow_step(transform.standardiser);
}

void NetworkState::move_particles() {
  const std::size_t count = models_->count;
  for (std::size_t p = 0; p < particles(); ++p) {
    Question question = question_of(particle(p), mean_action_);
    question.obs = particle(p).last(width_);
    predict(question, elapsed_, p == 0 ? 0 : (p - 1) % count, p == 0 ? count : 1,
            p > count ? std::span(shocks_).subspan((p - 1 - count) * width_, width_) : std::span<double>(),
            particle(p).first(width_));
    constrain(model(), particle(p).first(width_));
  }
}

void NetworkState::end_step() {
  for (std::size_t p = 0; p < particles(); ++p)
    push_history(particle(p).subspan(width_, size_ - width_), particle(p).last(width_), mean_action_);
  parts_ = 0, elapsed_ = 0;
}

void NetworkState::predict(const Question& question, double dt, std::size_t first_draw, std::size_t count,
                           std::span<const double> shocks, std::span<double> next) {
  const Network& network = model().network;
  const Transform& transform = model().transform;
  transform.features(question, features_);
  const double* const means = &units_[network.units_before(network.depth)];
  std::ranges::fill(sums_, 0);
  for (std::size_t d = first_draw; d < first_draw + count; ++d) {
    run_network(network, &models_->theta[d * network.weights], features_.data(), units_.data());
    for (std::size_t j = 0; j < width_; ++j) sums_[j] += means[j] / static_cast<double>(count);
    for (std::size_t j = 0; j < shocks.size(); ++j) {
      const double dof = models_->dof[d * network.outputs + j];
      const double log_scale = network.noise == Noise::known
                                   ? models_->most_log_scale[j]
                                   : std::min<double>(means[network.outputs + j], models_->most_log_scale[j]);
      sums_[j] += shocks[j] * std::exp(log_scale) * (model().student() ? std::sqrt(dof / (dof - 2)) : 1);
    }
  }
  for (int j = 0; j < transform.obs(); ++j) next[j] = transform.decode(j, sums_[j], question.obs, dt);
}

std::optional<LocalMap> NetworkState::local_map(std::span<const double> /*action*/, double dt,
                                                std::optional<int> draw) const {
  const auto own = particles_.begin() + (draw ? 1 + *draw : 0) * (size_ + width_);
  LocalMap map{.state = {own, own + size_}, .dt = dt > 0 ? dt : slow_step(model().transform.standardiser)};
  // The history has the action of each row after its observation.
  map.scales.assign(spread_.begin(), spread_.begin() + width_);
  for (int lag = 0; lag < model().transform.history(); ++lag)
    map.scales.insert(map.scales.end(), spread_.begin(), spread_.end());
  map.scales.insert(map.scales.end(), spread_.begin() + width_, spread_.end());
  // The features change sign with a quaternion's w, so no difference may reach across its zero. A w that is
  // so near takes a much shorter one, and is moved aside by that.
  constexpr double kShorter = 0.01;
  for (auto parts = model().transform.quaternions(); !parts.empty(); parts = parts.subspan(4)) {
    double &w = map.state[parts[0]], &scale = map.scales[parts[0]];
    if (std::abs(w) > 2 * kDifference * scale) continue;
    scale *= kShorter;
    w = (w < 0 ? -1 : 1) * std::max(std::abs(w), 2 * kDifference * scale);
  }
  if (map.dt == 0) map.dt = dynamics_->signature().usual_dt;
  map.step = [self = *this, draw, period = map.dt](std::span<double> moved, std::span<const double> action,
                                                   std::span<double> obs) mutable {
    std::ranges::copy(moved.first(obs.size()), obs.begin());
    const std::span<double> history = moved.subspan(obs.size());
    self.predict({obs, action, history}, period, draw.value_or(0), draw ? 1 : self.models_->count, {},
                 moved.first(obs.size()));
    // A wall has no slope, so the centre is that of the smooth model, as in Draws::linearize.
    if (draw) constrain(self.model(), moved.first(obs.size()));
    push_history(history, obs, action);
  };
  return map;
}

// The draws start where the last step began, which was usually measured, and take its action before each
// plan's.
bool NetworkState::forecast(const Plans& plans, Forecast& forecast) const {
  struct WorkSpace {
    std::shared_ptr<const ModelSet> models;
    Draws draws;
    DrawsForecast run;
    std::vector<double> actions, dt;
  };
  const auto* kept = std::any_cast<std::shared_ptr<WorkSpace>>(&forecast.work_space);
  if (kept == nullptr || (*kept)->models != models_) {
    kept = &forecast.work_space.emplace<std::shared_ptr<WorkSpace>>(std::make_shared<WorkSpace>(WorkSpace{
        models_, Draws(dynamics_->posterior(), {models_->count, options_.seed, options_.compute})}));
  }
  auto& [models, drawn, run, actions, dt] = **kept;
  const Transform& transform = model().transform;
  const std::size_t length = plans.actions.size() / plans.candidates;
  actions.clear(), dt.clear();
  for (int candidate = 0; candidate < plans.candidates; ++candidate) {
    const auto plan = plans.actions.subspan(candidate * length, length);
    for (int row = 0; row < last_rows_; ++row)
      actions.insert(actions.end(), mean_action_.begin(), mean_action_.end());
    actions.insert(actions.end(), plan.begin(), plan.end());
    if (dynamics_->signature().usual_dt == 0) continue;
    dt.insert(dt.end(), last_rows_, last_dt_);
    dt.insert(dt.end(), plans.horizon, transform.step(plans.dt));
  }
  run(drawn, {last_row().obs, actions, plans.candidates, plans.horizon + last_rows_, dt, last_row().history},
      plans, forecast);
  for (std::size_t at = 0; plans.bands && at < forecast.sd.size(); at += forecast.outputs) {
    for (std::size_t j = 0; j < width_; ++j)
      forecast.sd[at + j] = std::sqrt(std::pow(forecast.sd[at + j], 2) + last_variances_[j]);
  }
  return true;
}

}  // namespace credence::detail
