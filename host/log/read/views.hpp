#pragma once

#include <set>

#include "host/log/read/arrays.hpp"

// A file's arrays, rearranged so that each has one row for each step, in order of time.
namespace credence::io::detail {

/// Shows another file's arrays, which must outlive it.
class ArrayView final : public ArrayFile {
 public:
  /// Looks at the file and at the arrays of `names`, observations first, and rearranges:
  /// - a ring buffer's filled rows, oldest first;
  /// - arrays of steps × environments, one environment after another;
  /// - vectors that are rows, and arrays whose last axis is time.
  ArrayView(const ArrayFile& file, const std::vector<std::string>& names,
            const std::vector<std::string>& marks);

  [[nodiscard]] std::string_view container() const override { return file_.container(); }
  [[nodiscard]] std::optional<std::string> attribute(const std::string& name) const override {
    return file_.attribute(name);
  }
  /// Ends an episode between each two environments, and says what was done.
  void finish(FileLog& log) const;

 private:
  [[nodiscard]] Values read_values(const std::string& name) const override;
  bool unwind_rings(const ArrayInfo& obs);
  bool separate_environments(const std::vector<std::string>& names, const std::vector<std::string>& marks);
  void turn_time_first(const std::vector<std::string>& names);
  /// Shows the rows of `order_` in each array whose shape starts with `leading`.
  void reorder(const std::vector<std::size_t>& leading);

  const ArrayFile& file_;
  RowList order_;        // the file's row for each of the view's
  RowList stream_ends_;  // the last row of each environment
  std::size_t unfilled_ = 0;
  std::string arrangement_;
  std::set<std::string> reordered_, turned_;
};

}  // namespace credence::io::detail
