#include "host/log/read/views.hpp"

#include <algorithm>

#include "host/log/read/numbers.hpp"

namespace credence::io::detail {

namespace {

/// A count of rows, as a file states it.
std::size_t row_count(double value, std::size_t most, std::string_view what) {
  require(value >= 0 && value <= static_cast<double>(most) && value == std::floor(value),
          "'{}' is {}, in a buffer of {} rows", what, value, most);
  return static_cast<std::size_t>(value);
}

/// The mean distance between values that lie `stride` apart, which is small along the axis of time.
double roughness(const Values& values, std::size_t stride) {
  double sum = 0, count = 0;
  for (std::size_t at = stride; at < values.size(); ++at) {
    const double distance = std::abs(values[at] - values[at - stride]);
    sum += is_present(distance) ? distance : 0;
    ++count;
  }
  return sum / count;
}

}  // namespace

ArrayView::ArrayView(const ArrayFile& file, const std::vector<std::string>& names,
                     const std::vector<std::string>& marks)
    : file_(file) {
  for (const auto& [name, array] : file.arrays()) add(name, array);
  if (names.empty() || unwind_rings(file.info(names[0])) || separate_environments(names, marks)) return;
  std::vector<std::string> all = names;
  all.insert(all.end(), marks.begin(), marks.end());
  turn_time_first(all);
}

// Tianshou saves its whole storage, with the count of filled rows and the place of the newest. A vector
// buffer is one ring for each environment, end to end.
bool ArrayView::unwind_rings(const ArrayInfo& obs) {
  const std::optional<std::string> size = file_.attribute("_size");
  const bool has_several = file_.has("_offset") && file_.has("_lengths") && file_.has("last_index");
  if (!size && !has_several) return false;
  const std::size_t rows = obs.rows(), rings = has_several ? file_.info("_offset").rows() : 1;
  const auto number = [](const std::string& text) { return parse_number(text).value_or(Number{NAN}).value; };
  Values firsts = has_several ? read_column(file_, "_offset", rings) : Values{0};
  firsts.push_back(static_cast<double>(rows));
  const Values lengths = has_several ? read_column(file_, "_lengths", rings) : Values{number(*size)};
  Values newest{number(file_.attribute("_insertion_idx").value_or(file_.attribute("_index").value_or("0"))) -
                1};
  if (has_several) newest = read_column(file_, "last_index", rings);
  for (std::size_t ring = 0; ring < rings; ++ring) {
    const std::size_t first = row_count(firsts[ring], rows, "_offset");
    const std::size_t capacity = row_count(firsts[ring + 1] - firsts[ring], rows - first, "_offset");
    const std::size_t length = row_count(lengths[ring], capacity, has_several ? "_lengths" : "_size");
    const std::size_t oldest =
        length < capacity ? 0 : row_count(newest[ring] + 1 - firsts[ring], capacity, "last_index");
    for (std::size_t i = 0; i < length; ++i) order_.push_back(first + (oldest + i) % capacity);
    if (length > 0) stream_ends_.push_back(order_.size() - 1);
  }
  unfilled_ = rows - order_.size();
  reorder({rows});
  return true;
}

bool ArrayView::separate_environments(const std::vector<std::string>& names,
                                      const std::vector<std::string>& marks) {
  const std::vector<std::size_t> shape = file_.info(names[0]).shape;
  if (shape.size() < 2 || shape[0] < 2 || shape[1] < 2) return false;
  const std::vector<std::size_t> leading{shape[0], shape[1]};
  const auto has_axes = [&](std::size_t least) {
    return [&, least](const std::string& name) {
      const std::vector<std::size_t>& own = file_.info(name).shape;
      return own.size() >= least && std::equal(leading.begin(), leading.end(), own.begin());
    };
  };
  // A reward or a mark has one value a step. Without those, only a third axis tells environments from
  // columns.
  const bool is_stacked = marks.empty() ? names.size() > 1 && shape.size() > 2 &&
                                              std::ranges::all_of(names, has_axes(2)) &&
                                              std::ranges::any_of(names.begin() + 1, names.end(), has_axes(3))
                                        : std::ranges::all_of(marks, has_axes(2));
  if (!is_stacked || !std::ranges::all_of(names, has_axes(2))) return false;

  const Values obs = file_.read(names[0]);
  const std::size_t width = obs.size() / (shape[0] * shape[1]);
  const bool steps_first = !(roughness(obs, width) < 0.7 * roughness(obs, width * shape[1]));
  const std::size_t steps = shape[steps_first ? 0 : 1], environments = shape[steps_first ? 1 : 0];
  for (std::size_t environment = 0; environment < environments; ++environment) {
    for (std::size_t step = 0; step < steps; ++step)
      order_.push_back(steps_first ? step * environments + environment : environment * steps + step);
    stream_ends_.push_back(order_.size() - 1);
  }
  arrangement_ = fmt::format(", in {} streams of {} steps", environments, steps);
  reorder(leading);
  return true;
}

void ArrayView::reorder(const std::vector<std::size_t>& leading) {
  for (auto [name, array] : file_.arrays()) {
    if (array.shape.size() < leading.size() ||
        !std::equal(leading.begin(), leading.end(), array.shape.begin()))
      continue;
    array.shape.erase(array.shape.begin() + 1, array.shape.begin() + std::ssize(leading));
    array.shape[0] = order_.size();
    reordered_.insert(name);
    add(name, array);
  }
}

void ArrayView::turn_time_first(const std::vector<std::string>& names) {
  const auto shape_of = [&](const std::string& name) { return file_.info(name).shape; };
  if (std::ranges::any_of(names, [&](const std::string& name) { return shape_of(name).empty(); })) return;
  const auto all_have = [&](std::size_t rows, bool at_either_end) {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return shape_of(name).front() == rows || (at_either_end && shape_of(name).back() == rows);
    });
  };
  const std::vector<std::size_t> first = shape_of(names[0]);
  if (first.front() > 1 && all_have(first.front(), false)) return;
  const std::size_t rows = std::max(first.front(), first.back());
  if (!all_have(rows, true)) return;
  for (const std::string& name : names) {
    ArrayInfo array = file_.info(name);
    if (array.shape.front() == rows) continue;
    std::rotate(array.shape.begin(), array.shape.end() - 1, array.shape.end());
    turned_.insert(name);
    add(name, array);
  }
}

Values ArrayView::read_values(const std::string& name) const {
  Values values = file_.read(name);
  const std::size_t width = info(name).width();
  if (turned_.contains(name)) return to_row_major(std::move(values), {info(name).rows(), width});
  if (!reordered_.contains(name)) return values;
  Values ordered;
  for (const std::size_t row : order_)
    std::copy_n(values.begin() + row * width, width, std::back_inserter(ordered));
  return ordered;
}

void ArrayView::finish(FileLog& log) const {
  log.restarts.insert(log.restarts.end(), stream_ends_.begin(), stream_ends_.end());
  log.leave_out(unfilled_, "not yet filled");
  log.summary.format += arrangement_;
}

}  // namespace credence::io::detail
