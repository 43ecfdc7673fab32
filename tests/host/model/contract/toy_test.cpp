// A whole kind of model in one file: x ← a x + b u whose two constants are known to 0.1%, seen through noise.
#include <algorithm>
#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "host/model/dynamics.hpp"
#include "kernels/common/random.hpp"
#include "tests/host/model/contract/contract.hpp"

namespace credence::test {
namespace {

struct Lag {
  double a, b, noise_sd;
};

class LagState final : public detail::DynamicsState {
 public:
  LagState(Lag lag, const DrawOptions& draws) : lags_(1 + draws.count, lag), x_(lags_.size()) {
    detail::Random random({draws.seed});
    for (Lag& drawn : std::span(lags_).subspan(1))
      drawn.a *= 1 + 0.001 * random.normal(), drawn.b *= 1 + 0.001 * random.normal();
  }

  [[nodiscard]] std::unique_ptr<DynamicsState> clone() const override {
    return std::make_unique<LagState>(*this);
  }
  void assign(const DynamicsState& other) override { *this = static_cast<const LagState&>(other); }
  [[nodiscard]] int draws() const override { return static_cast<int>(x_.size()) - 1; }
  [[nodiscard]] std::span<const double> vector() const override { return std::span(x_).first(1); }

  void estimate(const detail::LoggedRows& rows) override {
    std::ranges::fill(x_, 0);
    double seen = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const bool logged = !std::isnan(rows.obs[row]);
      seen += logged ? 1 : 0;
      for (double& x : x_) x += logged ? (rows.obs[row] - x) / seen : 0;
      move_on(rows.actions[row]);
    }
  }

  void step(std::span<const double> action, double /*dt*/, detail::Expectation& expected) override {
    double squares = 0;
    for (int d = 0; d < draws(); ++d) squares += std::pow((expected.draws[d] = x_[1 + d]) - x_[0], 2);
    expected.centre[0] = x_[0];
    expected.model_sd[0] = std::sqrt(squares / std::max(draws(), 1));
    expected.noise_sd[0] = lags_[0].noise_sd;
    move_on(action[0]);
  }

  [[nodiscard]] std::optional<detail::LocalMap> local_map(std::span<const double> /*action*/, double /*dt*/,
                                                          std::optional<int> draw) const override {
    const std::size_t d = draw ? 1 + *draw : 0;
    return detail::LocalMap{{x_[d]},
                            {1, 1},
                            [a = lags_[d].a, b = lags_[d].b](std::span<double> x, std::span<const double> u,
                                                             std::span<double> y) {
                              y[0] = x[0];
                              x[0] = a * x[0] + b * u[0];
                            }};
  }

 private:
  void move_on(double u) {
    for (std::size_t d = 0; d < x_.size(); ++d) x_[d] = lags_[d].a * x_[d] + lags_[d].b * u;
  }

  // The centre's, and then each draw's.
  std::vector<Lag> lags_;
  std::vector<double> x_;
};

class LagDynamics final : public detail::Dynamics {
 public:
  explicit LagDynamics(Lag lag) : lag_(lag) {}

  [[nodiscard]] const detail::Signature& signature() const override { return signature_; }
  [[nodiscard]] std::unique_ptr<detail::DynamicsState> state(const DrawOptions& draws) const override {
    return std::make_unique<LagState>(lag_, draws);
  }
  [[nodiscard]] detail::Archive archive() const override {
    return {{{"lag", {{3}, std::vector{lag_.a, lag_.b, lag_.noise_sd}}}}};
  }

 private:
  Lag lag_;
  detail::Signature signature_{.columns = {.obs = {"y"}, .action = {"u"}}, .warm_up = 20};
};

Model toy(const Log& /*log*/) { return Model(std::make_shared<LagDynamics>(Lag{0.8, 0.2, 0.01})); }

Model load_toy(const std::filesystem::path& path) {
  const auto values =
      std::get<std::vector<double>>(detail::decode_archive(detail::read_file(path)).tensors.at("lag").values);
  return Model(std::make_shared<LagDynamics>(Lag{values[0], values[1], values[2]}));
}

INSTANTIATE_TEST_SUITE_P(Toy, EveryModel, testing::Values(Kind{toy, load_toy}));

}  // namespace
}  // namespace credence::test
