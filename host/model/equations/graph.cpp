#include "host/model/equations/graph.hpp"

#include <numeric>

namespace credence::detail {

Graph::Value Graph::Value::columns(std::span<const int> chosen) const {
  GraphMatrix selection = GraphMatrix::Zero(width(), std::ssize(chosen));
  for (int k = 0; k < std::ssize(chosen); ++k) selection(chosen[k], k) = 1;
  return selection.rows() == selection.cols() && selection.isIdentity() ? *this : times(std::move(selection));
}

Graph::Value Graph::Value::columns(int first, int count) const {
  std::vector<int> chosen(count);
  std::iota(chosen.begin(), chosen.end(), first);
  return columns(chosen);
}

// In this form a value within the bounds passes unrounded.
Graph::Value Graph::Value::clamped(double bound) const {
  const Value above = (*this + -bound).apply("Relu"), below = (*this * -1.0 + -bound).apply("Relu");
  return *this - above + below;
}

Graph::Value Graph::Value::is_positive() const {
  // tanh is 1 for anything above 1e-19. The offset puts 0 itself on the flat side of the corner.
  constexpr double kSteep = 1e20, kOffset = 1e-30;
  return ((*this + -kOffset).apply("Relu") * kSteep).apply("Tanh");
}

Graph::Value Graph::constant(GraphMatrix values) {
  const auto width = static_cast<int>(values.cols());
  return add({.op = "Constant", .width = width, .constant = std::move(values)});
}

Graph::Value Graph::join(const std::vector<Value>& parts) {
  if (parts.size() == 1) return parts.front();
  Node node{"Concat"};
  for (const Value& part : parts) {
    node.from.push_back(part.node_);
    node.width += part.width();
  }
  return add(std::move(node));
}

void Graph::output(std::string name, const Value& value) {
  nodes_[value.node_].name = std::move(name);
  nodes_[value.node_].is_output = true;
}

Graph::Value Graph::add(Node node) {
  nodes_.push_back(std::move(node));
  return {*this, static_cast<int>(nodes_.size()) - 1};
}

}  // namespace credence::detail
