// Chooses the temperature, the steps, the width and the linear component's share on held-out rows.
//
// A round trains fresh networks of one width for one length, at a few temperatures side by side, with one
// component for each temperature and fold. Its best score is thus that of a fit with those settings. Rounds
// grow longer or wider for as long as that gains enough to pay for its work.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/fit/held_out.hpp"
#include "host/learn/fit/stage.hpp"
#include "host/learn/fit/start.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

// The constants were chosen on training rows of the UCI sets, and on logs kept apart from the benchmarks'.
constexpr std::array kTemperatures = {0.04, 0.2, 1.0, 5.0, 25.0};
constexpr std::size_t kFirstTemperatures = 4;  ///< the last is tried only once its neighbour has won
/// Few rows make any lead uncertain, but a large one is still the better guess: a tie allows for no more
/// error.
constexpr double kMostTieError = 2 * kLeastGain;
constexpr std::size_t kLengthFactor = 3;
constexpr int kWidthFactor = 2;
constexpr int kWidestChosen = 256;

// A round's work is the weights of its networks at one temperature, times its length in first rounds.
constexpr double kLeastWork = 2e4;   ///< a round of this size is always allowed
constexpr double kWorkForANat = 30;  ///< that the last round gained over all the data
constexpr double kMostWork = 2e5;    ///< or as many as there are rows, up to ten times this
/// A round may always be this many first rounds long, and longer only within so many passes over the data.
constexpr std::size_t kLongRound = 9;
constexpr double kMostPasses = 60;
constexpr int kLeastWeights = 500;  ///< a step of a smaller network costs about as much

/// Components that have not settled differ by their scatter, which costs little log-likelihood but would pass
/// for uncertainty. So unless more steps did harm, training lasts a first round for each this many batches.
constexpr double kSettlingBatches = 15;
constexpr double kMostSettlingRounds = 15;

/// The temperature beside `best` on the side away from `other`, or on the only side that has one.
double temperature_beyond(double best, double other) {
  const auto rung = std::ranges::lower_bound(kTemperatures, best) - kTemperatures.begin();
  const bool higher = rung == 0 || (other < best && rung + 1 < std::ssize(kTemperatures));
  return kTemperatures.at(higher ? rung + 1 : rung - 1);
}

/// Nats a row by which a score leads, less their standard error.
double sure_lead(const HeldOutScore& score, const HeldOutScore& other, double most_error = HUGE_VAL) {
  return score.log_likelihood - other.log_likelihood -
         std::min(standard_error(score.blocks, other.blocks), most_error);
}

class SearchStage final : public Stage {
 public:
  SearchStage(Training& training, const ReplayBuffer& data) : Stage(training, data) {
    const auto is_layer = [&](int layer) { return layer >= 0 && layer < std::ssize(hidden()); };
    require(std::ranges::all_of(search_.open_layers, is_layer) &&
                (search_.blocks.empty() || search_.hidden.size() == hidden().size()),
            "the checkpoint's search does not fit its hidden layers");
  }

  bool begin() override {
    if (run_.stated.steps && run_.stated.temperature) return false;
    if (data_.size() < kLeastRowsToHoldOut) {
      run_.chosen_steps = run_.stated.steps.value_or(kLengthFactor * first_steps());
      run_.warnings.push_back(
          {"rows", "",
           fmt::format("{} rows are too few to hold any out: the temperature is {} and the steps are {}",
                       data_.size(), run_.chosen_temperature, run_.chosen_steps)});
      return false;
    }
    checkpoint_.origin = checkpoint_.get(kNetworks);
    if (checkpoint_.training.size() > kLinear) {
      const std::vector<double> temperatures(folds().size(), kLinearTemperature);
      checkpoint_.set(kLinear,
                      fresh_group(checkpoint_, kLinear, data_, folds(), temperatures, Extent::all_rows));
    }
    begin_round(hidden(), std::min(first_steps(), run_.stated.steps.value_or(first_steps())),
                std::span(kTemperatures).first(kFirstTemperatures));
    return true;
  }

  void step() override { training_.step(folds()); }

  bool finish() override {
    training_.require_no_divergence();
    judge_round();
    ++run_.round;
    const std::array temperatures{run_.chosen_temperature, search_.next_temperature};
    // A network that gained nothing from more steps has learned what it can, so it has no use for more units.
    const bool climbing = run_.round == 1 || search_.length_gain >= kLeastGain;
    const bool may_lengthen = climbing && longer() > search_.steps;
    // Either move triples the work, so it goes to the one that gained more the last time.
    const bool may_widen =
        climbing && !search_.open_layers.empty() &&
        (!may_lengthen || (run_.round > 1 && search_.width_gain.value_or(HUGE_VAL) > search_.length_gain));
    if (may_widen && is_affordable(wider(), search_.steps)) {
      begin_round(wider(), search_.steps, temperatures);
    } else if (may_lengthen && (run_.round == 1 || is_affordable(search_.hidden, longer()))) {
      begin_round(search_.hidden, longer(), temperatures);
    } else {
      conclude(may_lengthen);
      return true;
    }
    return false;
  }

  [[nodiscard]] double step_work() const override { return checkpoint_.posterior.groups[kNetworks].size(); }

  // One more round and the training after it, since the gains that would call for more are not known.
  [[nodiscard]] double work_ahead(bool /*begun*/) const override {
    const std::size_t next = kLengthFactor * run_.steps;
    return step_work() * static_cast<double>(next) +
           *run_.stated.components * static_cast<double>(run_.stated.steps.value_or(2 * next));
  }

 private:
  [[nodiscard]] std::span<const Fold> folds() {
    if (folds_.empty()) folds_ = make_folds(data_);
    return folds_;
  }
  [[nodiscard]] const std::vector<int>& hidden() const { return checkpoint_.posterior.model.options.hidden; }
  [[nodiscard]] std::size_t first_steps() const { return short_run_steps(run_.stated); }

  [[nodiscard]] std::size_t longer() const {
    const std::size_t steps = kLengthFactor * search_.steps;
    return std::min(steps, run_.stated.steps.value_or(steps));
  }

  [[nodiscard]] std::vector<int> wider() const {
    std::vector<int> widths = search_.hidden;
    for (const int layer : search_.open_layers) widths.at(layer) *= kWidthFactor;
    return widths;
  }

  [[nodiscard]] bool is_affordable(const std::vector<int>& widths, std::size_t steps) {
    if (std::ranges::any_of(search_.open_layers, [&](int layer) { return widths.at(layer) > kWidestChosen; }))
      return false;
    const int weights =
        std::max(with_hidden(checkpoint_.posterior.model, widths).network.weights, kLeastWeights);
    const double work =
        static_cast<double>(folds().size() * weights * steps) / static_cast<double>(first_steps());
    const auto rows = static_cast<double>(run_.rows);
    if (steps > kLongRound * first_steps() &&
        static_cast<double>(steps) * *run_.stated.batch > kMostPasses * rows)
      return false;
    return work <=
           std::clamp(kWorkForANat * std::max(search_.length_gain, search_.width_gain.value_or(0)) * rows,
                      kLeastWork, std::clamp(rows, kMostWork, 10 * kMostWork));
  }

  void begin_round(const std::vector<int>& widths, std::size_t steps, std::span<const double> candidates) {
    if (widths != hidden()) training_.set_hidden(widths, data_);
    if (run_.stated.temperature) candidates = {&*run_.stated.temperature, 1};
    std::vector<double> temperatures;
    for (const double temperature : candidates)
      temperatures.insert(temperatures.end(), folds().size(), temperature);
    // A start that has seen the held-out rows could not be judged on them. One that is the prior has seen
    // none.
    if (run_.origin_is_prior) {
      std::vector<int> copies(temperatures.size());
      for (std::size_t c = 0; c < copies.size(); ++c)
        copies[c] = static_cast<int>(c % folds().size()) % checkpoint_.origin.group.size();
      checkpoint_.set(kNetworks, checkpoint_.origin.select(copies));
      checkpoint_.training[kNetworks].temperature = temperatures;
    } else {
      checkpoint_.set(kNetworks,
                      fresh_group(checkpoint_, kNetworks, data_, folds(), temperatures, Extent::all_rows));
    }
    checkpoint_.set_shares(0);
    run_.step = 0;
    run_.steps = steps;
  }

  /// Keeps the round's settings if they are the best so far.
  void judge_round() {
    const std::vector<HeldOutScore> scores = score_held_out(training_, data_, folds());
    const auto temperature = [&](std::size_t set) {
      return checkpoint_.training[kNetworks].temperature[set * folds_.size()];
    };
    std::vector<std::size_t> ranking(scores.size());
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::stable_sort(ranking, std::greater{},
                             [&](std::size_t set) { return scores[set].log_likelihood; });
    // Where the rows cannot tell the temperatures apart, the nearest to Bayes's rule is taken.
    const HeldOutScore& highest = scores[ranking[0]];
    const auto chosen = std::ranges::min_element(ranking, {}, [&](std::size_t set) {
      return sure_lead(highest, scores[set], kMostTieError) >= kLeastGain
                 ? HUGE_VAL
                 : std::abs(std::log(temperature(set)));
    });
    std::rotate(ranking.begin(), chosen, chosen + 1);
    const HeldOutScore& best = scores[ranking[0]];
    const bool is_first = search_.blocks.size() != best.blocks.size();
    if (is_first && !std::isfinite(best.log_likelihood))
      throw Error("the fit diverged: its held-out log-likelihood is not finite");
    const double gain = best.log_likelihood - run_.best_score;
    const double sure_gain =
        is_first || !std::isfinite(gain) ? 0 : gain - standard_error(best.blocks, search_.blocks);
    const bool improved = is_first || sure_gain >= kLeastGain;
    const bool is_longer = is_first || hidden() == search_.hidden;
    if (is_longer) {
      search_.length_gain = std::max(sure_gain, 0.0);
      search_.settles = is_first || gain > -kLeastGain;
    } else {
      search_.width_gain = std::max(sure_gain, 0.0);
      if (!improved) search_.open_layers.clear();
    }
    // A wider network makes every prediction dearer, so it must be clearly better. Stated steps are taken
    // whatever they gain, so the temperature that suits the longest round is the one to keep.
    if (!improved && !(is_longer && (gain > 0 || (run_.stated.steps && std::isfinite(gain))))) return;

    run_.best_score = best.log_likelihood;
    run_.chosen_temperature = temperature(ranking[0]);
    run_.chosen_linear_share = best.linear_share;
    run_.held_out_coverage = held_out_coverage(training_, data_, folds(), ranking[0]);
    search_.blocks = best.blocks;
    search_.hidden = hidden();
    search_.steps = run_.steps;
    if (scores.size() == 1) return;
    const bool is_inner = scores.size() > 2 && ranking[0] > 0 && ranking[0] + 1 < scores.size();
    search_.next_temperature = is_inner
                                   ? temperature(ranking[1])
                                   : temperature_beyond(run_.chosen_temperature, temperature(ranking[1]));
    // The entropy term's cost is proportional to β, so the next rung would gain less by the rungs' ratio.
    search_.temperature_matters =
        sure_lead(best, scores[ranking[1]]) >= kLeastGain * kTemperatures[1] / kTemperatures[0];
  }

  /// `climbing`: a longer round might have gained more, but would have cost too much.
  void conclude(bool climbing) {
    const double batches = static_cast<double>(run_.rows) / *run_.stated.batch;
    const double settling = search_.settles ? std::min(batches / kSettlingBatches, kMostSettlingRounds) : 0;
    run_.chosen_steps = run_.stated.steps.value_or(std::max(
        climbing ? 2 * search_.steps : search_.steps, static_cast<std::size_t>(settling) * first_steps()));
    warn_of_edges(climbing);
    if (search_.hidden != hidden()) training_.set_hidden(search_.hidden, data_);
    // These components have each seen one fold. Training starts from the origin, if there is one, or afresh.
    for (std::size_t g = 0; g < checkpoint_.training.size(); ++g) checkpoint_.set(g, {});
    checkpoint_.set(kNetworks, std::exchange(checkpoint_.origin, {}));
    search_ = {};
  }

  void warn_of_edges(bool climbing) {
    const double temperature = run_.chosen_temperature;
    const bool lowest = temperature == kTemperatures.front();
    if (search_.temperature_matters && (lowest || temperature == kTemperatures.back())) {
      run_.warnings.push_back(
          {"budget", "",
           fmt::format("the search ended at the edge of its grid, at the {} temperature that it tries ({}): "
                       "a stated one "
                       "that is {} may fit better",
                       lowest ? "lowest" : "highest", temperature, lowest ? "lower" : "higher")});
    }
    const bool steps_open = !run_.stated.steps, width_open = !search_.open_layers.empty();
    if (!climbing || !steps_open) return;
    run_.warnings.push_back({"budget", "",
                             fmt::format("the search ended at the edge of its budget, with the held-out "
                                         "score still rising: stating more than "
                                         "{} "
                                         "steps{} may fit better",
                                         run_.chosen_steps,
                                         width_open ? fmt::format(", or hidden layers wider than {},",
                                                                  fmt::join(search_.hidden, ","))
                                                    : "")});
  }

  SearchState& search_ = run_.search;
  std::vector<Fold> folds_;
};

}  // namespace

std::unique_ptr<Stage> make_search_stage(Training& training, const ReplayBuffer& data) {
  return std::make_unique<SearchStage>(training, data);
}

}  // namespace credence::detail
