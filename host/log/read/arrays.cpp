#include "host/log/read/arrays.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

std::size_t saturating_product(std::size_t a, std::size_t b) {
  constexpr std::size_t kPastLimit = limits::kArrayValues + 1;
  return std::min(std::min(a, kPastLimit) * std::min(b, kPastLimit), kPastLimit);
}

class FrameFile final : public ArrayFile {
 public:
  explicit FrameFile(Frame frame) : frame_(std::move(frame)) {
    for (const auto& [name, array] : frame_.arrays) {
      ArrayInfo declared{.shape = array.shape, .whole_numbers = array.kind != Frame::Array::Kind::real};
      declared.check_size();
      add(name, declared);
    }
  }

  [[nodiscard]] std::string_view container() const override { return frame_.format; }

 private:
  [[nodiscard]] Values read_values(const std::string& name) const override {
    const std::vector<double>& values = frame_.arrays.at(name).values;
    return {values.begin(), values.end()};
  }

  Frame frame_;
};

}  // namespace

std::size_t ArrayInfo::width() const {
  std::size_t product = 1;
  for (std::size_t axis = 1; axis < shape.size(); ++axis) product = saturating_product(product, shape[axis]);
  return product;
}

void ArrayInfo::check_size() {
  if (saturating_product(std::max<std::size_t>(rows(), 1), std::max<std::size_t>(width(), 1)) >
      limits::kArrayValues) {
    problem = fmt::format("it declares more than the limit of {} values", limits::kArrayValues);
  }
}

const ArrayInfo& ArrayFile::info(const std::string& name) const {
  const auto found = arrays_.find(name);
  if (found == arrays_.end()) {
    throw InputError(fmt::format("there is no array {}; the arrays are {}", excerpt(name), contents()));
  }
  if (!found->second.problem.empty()) {
    throw InputError(fmt::format("array {} cannot be read: {}", excerpt(name), found->second.problem));
  }
  return found->second;
}

Values ArrayFile::read(const std::string& name) const {
  const ArrayInfo& array = info(name);
  Values values = read_values(name);
  require(values.size() == array.rows() * array.width(), "array {} does not fill its shape", excerpt(name));
  std::ranges::replace_if(
      values, [](double value) { return std::isinf(value); }, NAN);
  return values;
}

std::string ArrayFile::contents() const {
  std::vector<std::string> items;
  for (const auto& [name, array] : arrays_) {
    std::string shape;
    for (const std::size_t length : array.shape)
      shape += fmt::format("{}{}", shape.empty() ? "" : "x", length);
    if (!array.problem.empty()) shape = fmt::format("skipped: {}", array.problem);
    items.push_back(fmt::format("{} ({})", excerpt(name), shape.empty() ? "scalar" : shape));
  }
  return items.empty() ? "none" : listing(items);
}

void require_rows(const ArrayFile& file, const std::string& name, std::size_t rows) {
  require(file.info(name).rows() == rows, "array {} has {} rows, where {} are needed", excerpt(name),
          file.info(name).rows(), rows);
}

Values read_column(const ArrayFile& file, const std::string& name, std::size_t rows) {
  require(file.info(name).width() == 1, "array {} has {} values a row, where one is needed", excerpt(name),
          file.info(name).width());
  require_rows(file, name, rows);
  Values values = file.read(name);
  const auto missing = std::ranges::find_if_not(values, is_present);
  require(missing == values.end(), "array {} has no value at row {}", excerpt(name),
          missing - values.begin());
  return values;
}

std::unique_ptr<ArrayFile> open_frame(Frame frame) { return std::make_unique<FrameFile>(std::move(frame)); }

Values to_row_major(Values column_major, const std::vector<std::size_t>& shape) {
  if (std::ranges::count_if(shape, [](std::size_t length) { return length > 1; }) <= 1) return column_major;
  Values values;
  for (std::size_t place = 0; place < column_major.size(); ++place) {
    std::size_t source = 0;
    std::size_t rest = place;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      source = source * shape[axis] + rest % shape[axis];
    }
    values.push_back(column_major[source]);
  }
  return values;
}

void read_slices(const ArrayFile& file, const std::vector<Slice>& slices, std::size_t rows,
                 std::vector<Signal>& signals) {
  // Each array is read once, however many slices it has.
  std::map<std::string, std::vector<std::pair<std::size_t, Signal*>>> uses;
  signals.resize(width_of(slices));
  for (Signal* signal = signals.data(); const Slice& slice : slices) {
    require_rows(file, slice.array, rows);
    for (std::size_t i = 0; i < slice.count; ++i) uses[slice.array].emplace_back(slice.first + i, signal++);
  }
  for (const auto& [name, columns] : uses) {
    Values values = file.read(name);
    const std::size_t width = file.info(name).width();
    constexpr std::size_t kBlockValues = 1 << 12;
    for (std::vector<double> block; !values.empty();
         values.erase(values.begin(), values.begin() + block.size())) {
      block.assign(values.begin(),
                   values.begin() + std::min(values.size(), (kBlockValues / width + 1) * width));
      for (const auto& [column, signal] : columns) {
        for (std::size_t at = column; at < block.size(); at += width) signal->push_back(block[at]);
      }
    }
  }
}

std::vector<Slice> whole_arrays(const ArrayFile& file, const std::vector<std::string>& names) {
  std::vector<Slice> slices;
  slices.reserve(names.size());
  for (const std::string& name : names) slices.push_back({name, 0, file.info(name).width()});
  return slices;
}

std::size_t width_of(const std::vector<Slice>& slices) {
  std::size_t width = 0;
  for (const Slice& slice : slices) width = std::min(width + slice.count, limits::kArrayValues + 1);
  return width;
}

}  // namespace credence::io::detail
