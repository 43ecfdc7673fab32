// Successive residuals are correlated if state is hidden, but also if the model merely misses a smooth
// function of its inputs. In the second case, rows from different times that have the same inputs are just as
// correlated. In the first they are not.
#include "host/model/draws/correlation.hpp"

#include <fmt/ranges.h>
#include <Eigen/Core>

#include <algorithm>
#include <cmath>

#include "host/log/history.hpp"

namespace credence::detail {

namespace {

constexpr double kLeastCorrelation = 0.3;  ///< that matters over many steps
constexpr std::size_t kMostQueries = 512, kMostNeighbours = 4096;
/// Rows further apart than this count as from different times.
constexpr long kNearInTime = 50;
/// Two rows have "the same" inputs if they are at most this many times as far apart as one is from its next.
constexpr float kMostStepsApart = 2;
constexpr double kLeastRevisits = 30;

struct PairCorrelation {
  double pairs = 0, sum = 0, squares = 0, products = 0;

  void add(double first, double second) {
    ++pairs;
    sum += (first + second) / 2;
    squares += (first * first + second * second) / 2;
    products += first * second;
  }
  [[nodiscard]] double value() const {
    const double mean = sum / pairs, variance = squares / pairs - mean * mean;
    // An output that is predicted exactly has ranks that hardly move, and their order means nothing.
    return pairs > 1 && variance > 1e-3 ? (products / pairs - mean * mean) / variance : 0;
  }
  /// Large enough to matter, and four standard errors from 0.
  [[nodiscard]] bool notable() const {
    return std::abs(value()) > std::max(kLeastCorrelation, 4 / std::sqrt(pairs));
  }
};

/// Places in `rows`, each with that of a row from another time whose inputs are about the same.
std::vector<std::pair<std::size_t, std::size_t>> revisits(const NetworkModel& model, const ReplayBuffer& data,
                                                          std::span<const std::uint32_t> rows) {
  const std::size_t count = std::min(rows.size(), kMostNeighbours);
  const auto place = [&](std::size_t i) { return spread_row(i, count, rows.size()); };
  EncodedRows encoded, next;
  std::vector<double> work;
  for (std::size_t i = 0; i < count; ++i) model.transform.encode(data, rows[place(i)], encoded, work);
  const auto inputs =
      Eigen::MatrixXf::Map(encoded.inputs.data(), model.network.inputs, static_cast<Eigen::Index>(count));

  std::vector<std::pair<std::size_t, std::size_t>> found;
  const std::size_t queries = std::min(count, kMostQueries);
  for (std::size_t query = 0; query < queries; ++query) {
    const std::size_t i = spread_row(query, queries, count), row = rows[place(i)];
    if (row + 1 == data.size() || data[row + 1].position == 0) continue;
    next.inputs.clear();
    model.transform.encode(data, row + 1, next, work);
    const auto own = inputs.col(static_cast<Eigen::Index>(i));
    float nearest = kMostStepsApart * kMostStepsApart *
                    (Eigen::VectorXf::Map(next.inputs.data(), own.size()) - own).squaredNorm();
    std::size_t neighbour = i;
    for (std::size_t other = 0; other < count; ++other) {
      const float distance = (inputs.col(static_cast<Eigen::Index>(other)) - own).squaredNorm();
      if (distance > nearest || std::abs(long{rows[place(other)]} - static_cast<long>(row)) <= kNearInTime)
        continue;
      nearest = distance;
      neighbour = other;
    }
    if (neighbour != i) found.emplace_back(place(i), place(neighbour));
  }
  return found;
}

}  // namespace

ResidualCorrelation correlate_residuals(const NetworkModel& model, const ReplayBuffer& data,
                                        std::span<const std::uint32_t> rows, std::span<const float> ranks) {
  const std::vector<std::string> names = model.columns.outputs();
  const auto rank = [&](std::size_t place, std::size_t output) {
    return ranks[place * names.size() + output];
  };
  ResidualCorrelation result;
  std::vector<std::size_t> notable;
  std::vector<std::string> listed;
  for (std::size_t j = 0; j < names.size(); ++j) {
    PairCorrelation successive;
    for (std::size_t i = 1; i < rows.size(); ++i) {
      if (rows[i] == rows[i - 1] + 1 && data[rows[i]].position > 0)
        successive.add(rank(i, j), rank(i - 1, j));
    }
    result.by_output.push_back(successive.value());
    if (!successive.notable() || model.columns.is_regression()) continue;
    notable.push_back(j);
    listed.push_back(fmt::format("{} ({:.2f})", names[j], successive.value()));
  }
  if (notable.empty()) return result;

  const auto pairs = revisits(model, data, rows);
  const auto is_misfit = [&](std::size_t j) {
    PairCorrelation revisited;
    for (const auto& [first, second] : pairs) revisited.add(rank(first, j), rank(second, j));
    return result.by_output[j] > 0 && revisited.value() > result.by_output[j] / 2;
  };
  const char* cause =
      std::ssize(pairs) < kLeastRevisits ? "The log seldom returns to the same inputs, so this may be a poor "
                                           "fit or state that is not measured. "
                                           "For the second, use identify"
      : std::ranges::all_of(notable, is_misfit)
          ? "They recur wherever the inputs do, so the model fits poorly: try more steps or wider hidden "
            "layers"
          : "They do not recur where the inputs do, so the observation is probably not the whole state: use "
            "identify, or add history";
  result.warning =
      fmt::format("successive residuals are autocorrelated in {}, so many-step intervals can be wrong. {}",
                  fmt::join(listed, ", "), cause);
  return result;
}

}  // namespace credence::detail
