// StateSpace's equations for each component, and their median, as a graph.
#include <numeric>
#include <optional>

#include "host/model/state_space/identified.hpp"
#include "host/use/export/graph.hpp"

namespace credence::detail {

namespace {

using Value = Graph::Value;

struct ComponentStep {
  Value outputs, next_state;
};

ComponentStep step_component(Graph& graph, const Mixture::Component& component, const Value& x,
                             const std::optional<Value>& u, const std::optional<Value>& pace) {
  const StateSpace& shape = component.shape;
  std::vector<Value> parts;
  if (shape.angles > 0) parts.push_back(x.columns(0, shape.angles).apply("Sin"));
  if (shape.states > shape.angles) parts.push_back(x.columns(shape.angles, shape.states - shape.angles));
  if (shape.angles > 0) parts.push_back(x.columns(0, shape.angles).apply("Cos") + -1.0);
  if (u) parts.push_back(*u);
  Value z = graph.join(parts);

  // A row of θ has its bias first.
  const auto affine = [&](int offset, int rows) {
    const GraphMatrix weights =
        Eigen::MatrixXf::Map(&component.particles[offset], z.width() + 1, rows).cast<double>();
    return z.times(weights.bottomRows(z.width())) + GraphRow(weights.topRows(1));
  };
  if (shape.hidden > 0) z = graph.join({z, affine(0, shape.hidden).apply("Tanh")});
  Value change = affine(shape.readout(), shape.states);
  if (pace) change = change * pace->times(GraphMatrix::Ones(1, shape.states));
  Value outputs = affine(shape.readout() + shape.states * shape.terms(), shape.outputs);
  if (shape.angles > 0)
    outputs = outputs + x.columns(0, shape.angles).times(GraphMatrix::Identity(shape.angles, shape.outputs));
  return {outputs, x + change};
}

/// Sorts by odd-even transposition, in which a pair (a, b) is put in order by moving max(a − b, 0) from a to
/// b.
Value median_of(Graph& graph, const std::vector<Value>& values) {
  const int count = static_cast<int>(values.size()), width = values.front().width();
  if (count == 1) return values.front();
  std::vector<std::pair<Value, Value>> exchanges;
  for (int first = 0; first < 2 && count > 2; ++first) {
    GraphMatrix gaps = GraphMatrix::Zero(count * width, (count - first) / 2 * width);
    for (int k = 0; k < gaps.cols(); ++k) {
      const int a = (first + k / width * 2) * width + k % width;
      gaps(a, k) = 1;
      gaps(a + width, k) = -1;
    }
    exchanges.emplace_back(graph.constant(gaps), graph.constant(-gaps.transpose()));
  }
  Value sorted = graph.join(values);
  for (int round = 0; round < count && count > 2; ++round) {
    const auto& [gaps, moves] = exchanges[round % 2];
    sorted = sorted + sorted.times(gaps).apply("Relu").times(moves);
  }
  GraphMatrix middle = GraphMatrix::Zero(count * width, width);
  for (const int place : {(count - 1) / 2, count / 2})
    middle.middleRows(place * width, width).diagonal().array() += 0.5;
  return sorted.times(middle);
}

}  // namespace

Graph graph_of(const StateSpaceModel& model) {
  const Units& units = state_of(model).units;
  const Mixture& mixture = state_of(model).mixture;
  const int inputs = mixture.ports.inputs, size = static_cast<int>(ModelState(model).vector().size());
  const int states = size - std::accumulate(mixture.delays.begin(), mixture.delays.end(), 0);
  Graph graph;
  const Value state = graph.input("state", size);

  std::optional<Value> acting, waiting, pace;
  if (inputs > 0) {
    const Value scaled = (graph.input("action", inputs) + GraphRow(-to_row(units.input_shift))) *
                         GraphRow(to_row(units.input_scale).cwiseInverse());
    // Of the state and the actions side by side: each line gives up its oldest value, and takes its action.
    std::vector<int> oldest, kept;
    for (int i = 0, line = states; i < inputs; line += mixture.delays[i++]) {
      const int delay = mixture.delays[i];
      oldest.push_back(delay > 0 ? line : size + i);
      for (int k = 1; k <= delay; ++k) kept.push_back(k < delay ? line + k : size + i);
    }
    acting = scaled;
    if (!kept.empty()) {
      const Value both = graph.join({state, scaled});
      acting = both.columns(oldest);
      waiting = both.columns(kept);
    }
  }
  if (units.usual_dt > 0) pace = graph.input("dt", 1) * (1 / units.usual_dt);

  std::vector<Value> outputs, next;
  int first = 0;
  for (const Mixture::Component& component : mixture.components) {
    const ComponentStep step =
        step_component(graph, component, state.columns(first, component.shape.states), acting, pace);
    outputs.push_back(step.outputs);
    next.push_back(step.next_state);
    first += component.shape.states;
  }
  std::vector<int> output_of_obs(units.obs_of_output.size());
  for (int j = 0; j < std::ssize(output_of_obs); ++j) output_of_obs[units.obs_of_output[j]] = j;
  graph.output("obs", (median_of(graph, outputs) * to_row(units.output_scale) + to_row(units.output_shift))
                          .columns(output_of_obs));
  const Value bounded = graph.join(next).clamped(kStateBound);
  graph.output("next_state", waiting ? graph.join({bounded, *waiting}) : bounded);
  return graph;
}

}  // namespace credence::detail
