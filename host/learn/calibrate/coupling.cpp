#include "host/learn/calibrate/coupling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace credence::calibration {

namespace {

constexpr int kMostCoupledLags = 8, kMostCoupledTerms = 32;
constexpr Index kSamplesForATerm = 10;
/// Smooth residuals are nearly collinear. This share of the largest eigenvalue is lost in rounding.
constexpr double kRounding = 1e-14;

std::vector<int> lags_with(const Layout& layout, Index output, int own, int others) {
  std::vector<int> lags(layout.outputs, others);
  lags[output] = own;
  return lags;
}

std::vector<Index> cells_with_past(const Layout& layout, Index output, const std::vector<int>& lags) {
  std::vector<Index> cells;
  for (const std::vector<Index>& series : layout.series[output]) {
    std::ranges::copy_if(series, std::back_inserter(cells),
                         [&](Index cell) { return visit_past(layout, lags, cell, [](Index, Index) {}); });
  }
  return cells;
}

/// The mean products of the terms, and of the residual itself as the last.
Matrix moments_of(const Layout& layout, const Matrix& residuals, const std::vector<int>& lags,
                  const std::vector<Index>& cells) {
  const Index terms = std::accumulate(lags.begin(), lags.end(), 0);
  Matrix moments = Matrix::Zero(terms + 1, terms + 1), design(cells.size(), terms + 1);
  for (Index k = 0; k < residuals.cols(); ++k) {
    for (Index row = 0; row < design.rows(); ++row) {
      visit_past(layout, lags, cells[row],
                 [&](Index term, Index cell) { design(row, term) = residuals(cell, k); });
      design(row, terms) = residuals(cells[row], k);
    }
    moments += detail::gram_of(design);
  }
  return moments / (design.rows() * residuals.cols());
}

/// Least squares on those of the terms of `all` that `lags` keeps.
Coupling regress(const Matrix& moments, const std::vector<int>& all, const std::vector<int>& lags,
                 double least_sd) {
  std::vector<Index> kept;
  for (std::size_t i = 0, first = 0; i < all.size(); first += all[i++]) {
    for (int lag = 0; lag < lags[i]; ++lag) kept.push_back(first + lag);
  }
  const Index last = moments.rows() - 1;
  Coupling coupling{lags, Vector(kept.size())};
  double variance = moments(last, last);
  if (!kept.empty()) {
    const Vector scale = moments.diagonal()(kept).cwiseMax(1e-300).cwiseSqrt().cwiseInverse();
    const Matrix root =
        scale.asDiagonal() * detail::power_of(scale.asDiagonal() * moments(kept, kept) * scale.asDiagonal(),
                                              -0.5, kRounding * kept.size());
    const Vector explained = multiply(root.transpose(), moments(kept, last));
    coupling.coefficients = multiply(root, explained);
    variance -= explained.squaredNorm();
  }
  coupling.sd = std::sqrt(std::max(variance, least_sd * least_sd));
  return coupling;
}

}  // namespace

std::optional<Coupling> find_coupling(const Layout& layout, const Matrix& residuals, Index output, int order,
                                      double penalty, double least_sd) {
  if (layout.outputs == 1) return std::nullopt;
  const Index samples = layout.samples(output);
  int most = std::min<Index>({kMostCoupledLags, std::max<Index>(kMostCoupledTerms / (layout.outputs - 1), 1),
                              samples / (kSamplesForATerm * layout.outputs)});
  std::vector<int> all;
  std::vector<Index> cells;
  for (; most > 0; most /= 2) {
    all = lags_with(layout, output, std::max(order, most), most);
    cells = cells_with_past(layout, output, all);
    if (2 * std::ssize(cells) > samples) break;
  }
  if (most == 0) return std::nullopt;

  const Matrix moments = moments_of(layout, residuals, all, cells);
  const auto score_of = [&](const Coupling& coupling) {
    return 2 * std::log(coupling.sd) * cells.size() + penalty * coupling.coefficients.size();
  };
  double least = score_of(regress(moments, all, lags_with(layout, output, order, 0), least_sd));
  std::optional<Coupling> best;
  for (int others = 1; others <= most; ++others) {
    for (const int own : {others, std::max(order, others)}) {
      Coupling coupling = regress(moments, all, lags_with(layout, output, own, others), least_sd);
      if (const double score = score_of(coupling); score < least) least = score, best = std::move(coupling);
    }
  }
  // A least-squares fit flatters itself by the share of the samples that its terms use up.
  if (best) best->sd *= std::sqrt(1.0 + 1.0 * best->coefficients.size() / cells.size());
  return best;
}

}  // namespace credence::calibration
