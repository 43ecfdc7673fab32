#include "tests/host/log/read/plant.hpp"

#include <fmt/format.h>

#include <cmath>

namespace credence::test {

std::string PlantLog::csv() const {
  std::string text;
  for (const auto& [name, values] : *this) text += name + ',';
  text.back() = '\n';
  for (std::size_t row = 0; row < begin()->second.size(); ++row) {
    for (const auto& [name, values] : *this)
      text += std::isnan(values[row]) ? "," : fmt::format("{},", values[row]);
    text.back() = '\n';
  }
  return text;
}

PlantLog Plant::run() const {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> level(-1.5, 1.5);
  std::normal_distribution<double> normal;
  PlantLog log;
  std::vector<double>& u = log["u"];
  double v = 0;
  for (int row = 0; row < rows; ++row) {
    u.push_back(control ? control(row, v) : row % hold == 0 ? level(engine) : u.back());
    log["t"].push_back(kStep * row);
    log["v"].push_back(v);
    v = kPole * v + kGain * ((row < delay ? 0 : u[row - delay]) + (load ? load(row) : 0)) +
        noise * normal(engine);
  }
  return log;
}

std::vector<std::string> kinds_of(const io::Dataset& data) {
  std::vector<std::string> kinds;
  for (const Warning& warning : data.findings)
    kinds.push_back(warning.column.empty() ? warning.kind : warning.kind + ' ' + warning.column);
  return kinds;
}

double fitted_gain(const ReplayBuffer& data) {
  double vv = 0, vu = 0, uu = 0, vy = 0, uy = 0;
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Row row = data[i];
    const double v = row.obs[0], u = row.action[0];
    const double change = (row.next_obs[0] - v) / (row.dt > 0 ? row.dt / Plant::kStep : row.span);
    vv += v * v;
    vu += v * u;
    uu += u * u;
    vy += v * change;
    uy += u * change;
  }
  return (vv * uy - vu * vy) / (vv * uu - vu * vu);
}

}  // namespace credence::test
