#include "bench/posteriordb/posteriors.hpp"

#include <Eigen/Cholesky>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "host/base/file/whole_file.hpp"
#include "kernels/common/require.hpp"

namespace credence::bench {
namespace {

using Json = nlohmann::json;
using Values = std::vector<double>;
using Theta = std::span<const double>;

double square(double x) { return x * x; }
double normal(double x, double mean, double sd) { return -std::log(sd) - square((x - mean) / sd) / 2; }
double log_normal(double x, double mean, double sd) { return normal(std::log(x), mean, sd) - std::log(x); }
double cauchy(double x, double scale) { return -std::log1p(square(x / scale)); }
double student3(double x, double mean, double scale) {
  return -2 * std::log1p(square((x - mean) / scale) / 3);
}

double normals(Theta values, double sd) {
  return -std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / (2 * sd * sd);
}

std::vector<Parameter> reals_then_positives(std::size_t reals, std::size_t positives) {
  std::vector<Parameter> parameters;
  for (std::size_t j = 0; j < reals + positives; ++j) {
    parameters.push_back(j < reals ? real(std::to_string(j)) : positive(std::to_string(j)));
  }
  return parameters;
}

Values mapped(Values values, const std::function<double(double)>& function) {
  std::ranges::transform(values, values.begin(), function);
  return values;
}
Values logs(const Values& values) {
  return mapped(values, [](double x) { return std::log(x); });
}

std::vector<Values> columns_of(const std::vector<Values>& rows) {
  std::vector<Values> columns(rows.front().size());
  for (const Values& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) columns[j].push_back(row[j]);
  }
  return columns;
}

/// y ~ N(Σ θ_j column_j, the last θ), row by row as the peers do it: no sufficient statistics.
ReferencePosterior regression(const Values& y, const std::vector<Values>& columns,
                              const LogDensity& log_prior) {
  return {reals_then_positives(columns.size(), 1), [=](Theta theta) {
            Values residuals = y;
            for (std::size_t j = 0; j < columns.size(); ++j) {
              const double coefficient = theta[j];
              for (std::size_t i = 0; i < y.size(); ++i) residuals[i] -= coefficient * columns[j][i];
            }
            return log_prior(theta) + normals(residuals, theta.back()) - y.size() * std::log(theta.back());
          }};
}

ReferencePosterior with_intercept(const Values& y, std::vector<Values> columns, const LogDensity& log_prior) {
  columns.insert(columns.begin(), Values(y.size(), 1));
  return regression(y, columns, log_prior);
}

double flat(Theta /*theta*/) { return 0; }

ReferencePosterior kidiq(const Json& data) {
  return with_intercept(data["kid_score"], {data["mom_iq"].get<Values>()},
                        [](Theta theta) { return cauchy(theta[2], 2.5); });
}

ReferencePosterior earnings(const Json& data) {
  return with_intercept(logs(data["earn"]), {data["height"].get<Values>()}, flat);
}

ReferencePosterior mesquite(const Json& data) {
  return with_intercept(logs(data["weight"]),
                        {logs(data["diam1"]), logs(data["diam2"]), logs(data["canopy_height"]),
                         logs(data["total_height"]), logs(data["density"]), data["group"]},
                        flat);
}

ReferencePosterior nes2000(const Json& data) {
  const auto age = [&](int group) {
    return mapped(data["age_discrete"], [=](double x) { return x == group; });
  };
  return with_intercept(data["partyid7"],
                        {data["real_ideo"], data["race_adj"], age(2), age(3), age(4), data["educ1"],
                         data["gender"], data["income"]},
                        flat);
}

ReferencePosterior sblr(const Json& data) {
  return regression(data["y"], columns_of(data["X"]), [](Theta theta) { return normals(theta, 10); });
}

ReferencePosterior diamonds(const Json& data) {
  std::vector<Values> columns = columns_of(data["X"]);
  std::rotate(columns.begin(), columns.begin() + 1, columns.end());  // the intercept comes last
  for (Values& column : std::span(columns).first(24)) {
    const double mean = std::accumulate(column.begin(), column.end(), 0.0) / column.size();
    for (double& x : column) x -= mean;
  }
  return regression(data["Y"], columns, [](Theta theta) {
    return normals(theta.first(24), 1) + student3(theta[24], 8, 10) + student3(theta[25], 0, 10);
  });
}

ReferencePosterior ark(const Json& data) {
  const Values y = data["y"];
  const int order = data["K"];
  std::vector<Values> lags;
  for (int k = 1; k <= order; ++k) lags.emplace_back(y.begin() + order - k, y.end() - k);
  return with_intercept({y.begin() + order, y.end()}, lags, [=](Theta theta) {
    return normals(theta.first(order + 1), 10) + cauchy(theta.back(), 2.5);
  });
}

ReferencePosterior arma11(const Json& data) {
  return {reals_then_positives(3, 1), [y = data["y"].get<Values>()](Theta theta) {
            const double mu = theta[0], phi = theta[1], sigma = theta[3];
            double error = 0, previous = mu, squares = 0;
            for (const double value : y) {
              error = value - mu - phi * previous - theta[2] * error;
              squares += square(error);
              previous = value;
            }
            return normal(mu, 0, 10) + normals(theta.subspan(1, 2), 2) + cauchy(sigma, 2.5) -
                   squares / (2 * square(sigma)) - y.size() * std::log(sigma);
          }};
}

/// The last parameter is beta1's share of 1 − alpha1.
ReferencePosterior garch11(const Json& data) {
  return {{real("mu"), positive("alpha0"), bounded("alpha1", 0, 1), bounded("share", 0, 1)},
          [y = data["y"].get<Values>(), first = data["sigma1"].get<double>()](Theta theta) {
            double variance = square(first), sum = std::log1p(-theta[2]);
            for (const double value : y) {
              const double shock = square(value - theta[0]);
              sum -= (std::log(variance) + shock / variance) / 2;
              variance = theta[1] + theta[2] * shock + (1 - theta[2]) * theta[3] * variance;
            }
            return sum;
          },
          [](std::span<double> theta) { theta[3] *= 1 - theta[2]; }};
}

ReferencePosterior gauss_mix(const Json& data) {
  return {{real("mu"), positive("gap"), positive("sigma1"), positive("sigma2"), bounded("theta", 0, 1)},
          [y = data["y"].get<Values>()](Theta theta) {
            const double low = theta[0], high = theta[0] + theta[1], share = theta[4];
            const double first = std::log(share / theta[2]), second = std::log((1 - share) / theta[3]);
            double sum =
                normals(std::array{low, high, theta[2], theta[3]}, 2) + 4 * std::log(share * (1 - share));
            for (const double value : y) {
              const double a = first - square((value - low) / theta[2]) / 2;
              const double b = second - square((value - high) / theta[3]) / 2;
              sum += std::max(a, b) + std::log(1 + std::exp(-std::abs(a - b)));
            }
            return sum;
          },
          [](std::span<double> theta) { theta[1] += theta[0]; }};
}

ReferencePosterior gp_regr(const Json& data) {
  return {reals_then_positives(0, 3),
          [x = data["x"].get<Values>(), y = data["y"].get<Values>()](Theta theta) {
            const double rho = theta[0], alpha = theta[1], sigma = theta[2];
            const double sum = 24 * std::log(rho) - 4 * rho + normal(alpha, 0, 2) + normal(sigma, 0, 1);
            const Eigen::Index n = std::ssize(x);
            Eigen::MatrixXd covariance = sigma * Eigen::MatrixXd::Identity(n, n);
            for (Eigen::Index i = 0; i < n; ++i) {
              for (Eigen::Index j = 0; j <= i; ++j)
                covariance(i, j) += square(alpha) * std::exp(-square((x[i] - x[j]) / rho) / 2);
            }
            const Eigen::LLT<Eigen::MatrixXd> factor(covariance);
            if (factor.info() != Eigen::Success) return double{NAN};
            const Eigen::VectorXd solved = factor.matrixL().solve(Eigen::VectorXd::Map(y.data(), n));
            return sum - factor.matrixLLT().diagonal().array().log().sum() - solved.squaredNorm() / 2;
          }};
}

ReferencePosterior eight_schools(const Json& data) {
  return {reals_then_positives(9, 1),
          [y = data["y"].get<Values>(), sigma = data["sigma"].get<Values>()](Theta theta) {
            double sum = normals(theta.first(8), 1) + normal(theta[8], 0, 5) + cauchy(theta[9], 5);
            for (int j = 0; j < 8; ++j) sum -= square((y[j] - theta[8] - theta[9] * theta[j]) / sigma[j]) / 2;
            return sum;
          },
          [](std::span<double> theta) {
            for (double& eta : theta.first(8)) eta = theta[8] + theta[9] * eta;
          }};
}

using Populations = std::array<double, 2>;

/// Classical Runge-Kutta over one year, the spacing of the data.
Populations next_year(Populations z, Theta theta) {
  constexpr int kSteps = 5;
  constexpr double kStep = 1.0 / kSteps;
  const auto rate = [&](const Populations& direction, double length) {
    const double hare = z[0] + length * direction[0], lynx = z[1] + length * direction[1];
    return Populations{(theta[0] - theta[1] * lynx) * hare, (theta[3] * hare - theta[2]) * lynx};
  };
  for (int step = 0; step < kSteps; ++step) {
    const Populations a = rate({}, 0), b = rate(a, kStep / 2), c = rate(b, kStep / 2), d = rate(c, kStep);
    for (int k = 0; k < 2; ++k) z[k] += kStep / 6 * (a[k] + 2 * b[k] + 2 * c[k] + d[k]);
  }
  return z;
}

ReferencePosterior lotka_volterra(const Json& data) {
  std::vector<Values> log_y = {logs(data["y_init"])};
  for (const Json& row : data["y"]) log_y.push_back(logs(row));
  return {reals_then_positives(0, 8), [=](Theta theta) {
            Populations z = {theta[4], theta[5]}, squares = {};
            for (std::size_t year = 0; year < log_y.size(); ++year) {
              if (year > 0) z = next_year(z, theta);
              for (int k = 0; k < 2; ++k) squares[k] += square(log_y[year][k] - std::log(z[k]));
            }
            double sum = 0;
            for (int k = 0; k < 2; ++k) {
              const double sigma = theta[6 + k];
              sum += normal(theta[2 * k], 1, 0.5) + normal(theta[2 * k + 1], 0.05, 0.05) +
                     log_normal(sigma, -1, 1) + log_normal(theta[4 + k], std::log(10), 1) -
                     squares[k] / (2 * square(sigma)) - log_y.size() * std::log(sigma);
            }
            return sum;
          }};
}

const std::map<std::string, ReferencePosterior (*)(const Json&)> kModels = {
    {"arK", ark},
    {"arma11", arma11},
    {"diamonds", diamonds},
    {"earnings", earnings},
    {"garch11", garch11},
    {"eight_schools", eight_schools},
    {"gauss_mix", gauss_mix},
    {"gp_regr", gp_regr},
    {"kidiq", kidiq},
    {"lotka_volterra", lotka_volterra},
    {"mesquite", mesquite},
    {"nes2000", nes2000},
    {"sblrc", sblr},
    {"sblri", sblr}};

}  // namespace

std::vector<std::string> posterior_names() {
  std::vector<std::string> names;
  names.reserve(kModels.size());
  for (const auto& [name, model] : kModels) names.push_back(name);
  return names;
}

ReferencePosterior load_posterior(const std::filesystem::path& root, const std::string& name) {
  detail::require(kModels.contains(name), "no posterior is named '{}'", name);
  ReferencePosterior posterior = kModels.at(name)(Json::parse(detail::read_file(root / name / "data.json")));
  const Json reference = Json::parse(detail::read_file(root / name / "reference.json"));
  for (const Json& entry : reference["parameters"])
    posterior.reference.push_back({entry["mean"], entry["sd"]});
  return posterior;
}

Accuracy accuracy_of(const Inference& fit, const ReferencePosterior& posterior) {
  std::vector<Values> by_parameter;
  for (const Parameter& parameter : posterior.parameters) by_parameter.push_back(fit.draws(parameter.name));
  std::vector<Values> draws = columns_of(by_parameter);
  if (posterior.report) std::ranges::for_each(draws, posterior.report);
  Accuracy worst;
  auto reference = posterior.reference.begin();
  for (const Values& values : columns_of(draws)) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
    double squares = 0;
    for (const double value : values) squares += square(value - mean);
    const double mean_error = std::abs(mean - reference->mean) / reference->sd;
    const double sd_error = std::abs(std::sqrt(squares / values.size()) / reference->sd - 1);
    if (std::isnan(mean_error + sd_error)) return {INFINITY, INFINITY};
    worst = {std::max(worst.mean_error, mean_error), std::max(worst.sd_error, sd_error)};
    ++reference;
  }
  return worst;
}

}  // namespace credence::bench
