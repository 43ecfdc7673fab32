#pragma once

#include <Eigen/Core>

#include <span>
#include <string>
#include <utility>
#include <vector>

// A model as operations on matrices of rows × width, from which ONNX and Python's CasADi function both
// follow. Where it can, it keeps to the few operators that every converter knows.
namespace credence::detail {

using GraphMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using GraphRow = Eigen::RowVectorXd;

class Graph {
 public:
  struct Node {
    std::string op;         ///< "Input", "Constant", or an operator of ONNX
    std::vector<int> from;  ///< earlier nodes
    int width = 0;
    GraphMatrix constant;  ///< a row, which stands for every row, or the right side of a MatMul
    std::string name;      ///< of an input or an output
    bool is_output = false;
  };

  /// A node, with the operations that make others from it.
  class Value {
   public:
    Value(Graph& graph, int node) : graph_(&graph), node_(node) {}

    [[nodiscard]] int width() const { return graph_->nodes_[node_].width; }
    [[nodiscard]] Value apply(std::string op) const { return graph_->add({std::move(op), {node_}, width()}); }
    [[nodiscard]] Value times(const Value& matrix) const {
      return graph_->add({"MatMul", {node_, matrix.node_}, matrix.width()});
    }
    [[nodiscard]] Value times(GraphMatrix matrix) const { return times(graph_->constant(std::move(matrix))); }
    [[nodiscard]] Value columns(std::span<const int> chosen) const;
    [[nodiscard]] Value columns(int first, int count) const;
    /// Held within ±`bound`.
    [[nodiscard]] Value clamped(double bound) const;
    /// 1 where it is positive, and otherwise 0.
    [[nodiscard]] Value is_positive() const;

    Value operator+(const Value& other) const { return graph_->add({"Add", {node_, other.node_}, width()}); }
    Value operator*(const Value& other) const { return graph_->add({"Mul", {node_, other.node_}, width()}); }
    Value operator-(const Value& other) const { return *this + other * -1.0; }
    Value operator+(const GraphRow& row) const { return *this + graph_->constant(row); }
    Value operator*(const GraphRow& row) const { return *this * graph_->constant(row); }
    Value operator+(double number) const { return *this + GraphRow(GraphRow::Constant(width(), number)); }
    Value operator*(double number) const { return *this * GraphRow(GraphRow::Constant(width(), number)); }

   private:
    friend class Graph;
    Graph* graph_;
    int node_;
  };

  Value input(std::string name, int width) {
    return add({.op = "Input", .width = width, .name = std::move(name)});
  }
  Value constant(GraphMatrix values);
  /// Side by side.
  Value join(const std::vector<Value>& parts);
  void output(std::string name, const Value& value);

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

 private:
  Value add(Node node);

  std::vector<Node> nodes_;
};

inline GraphRow to_row(std::span<const double> values) {
  return GraphRow::Map(values.data(), std::ssize(values));
}

}  // namespace credence::detail
