#include "host/log/read/array_columns.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <charconv>
#include <optional>
#include <tuple>

#include "host/log/columns.hpp"
#include "host/log/read/layouts.hpp"
#include "host/log/read/views.hpp"

namespace credence::io::detail {

namespace {

using Names = std::vector<std::string>;

/// `states[2]` gives `states` and 2; any other name, or an array's own, itself.
std::pair<std::string, std::optional<std::size_t>> split_index(const ArrayFile& file,
                                                               const std::string& name) {
  const std::size_t bracket = name.rfind('[');
  if (!file.has(name) && bracket != std::string::npos && name.ends_with(']')) {
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(&name[bracket + 1], &name.back(), index);
    if (error == std::errc() && end == &name.back()) return {name.substr(0, bracket), index};
  }
  return {name, std::nullopt};
}

bool names_an_array(const ArrayFile& file, const std::string& name) {
  return file.has(split_index(file, name).first);
}

/// Gives each column of a whole array a name of its own, so that a model finds it again.
Names one_name_a_column(const ArrayFile& file, const Names& names) {
  Names expanded;
  for (const std::string& name : names) {
    const std::size_t width = split_index(file, name).second ? 1 : file.info(name).width();
    require(width >= 1 && width <= limits::kInputs,
            "array '{}' has {} values a row; it must have from 1 to {}, and a row for each step", name, width,
            limits::kInputs);
    for (std::size_t i = 0; i < width; ++i)
      expanded.push_back(width == 1 ? name : fmt::format("{}[{}]", name, i));
  }
  return expanded;
}

std::vector<Slice> slices_of(const ArrayFile& file, const Names& names) {
  std::vector<Slice> slices;
  for (const std::string& name : names) {
    const auto [array, index] = split_index(file, name);
    const std::size_t width = file.info(array).width();
    require(index ? *index < width : width == 1, "'{}' is not one column: array '{}' has {} values a row",
            name, array, width);
    slices.push_back({array, index.value_or(0), 1});
  }
  return slices;
}

/// Reads the arrays that the columns name. What a known layout says of episodes still holds.
class NamedArrays {
 public:
  NamedArrays(const ArrayFile& file, const ReadOptions& options)
      : file_(file), inputs_only_(options.inputs_only) {
    Columns& columns = log_.columns = options.columns;
    for (Names* names : {&columns.obs, &columns.action, &columns.inputs})
      *names = one_name_a_column(file, *names);
    for (Names* names : {&columns.next_obs, &columns.targets}) {
      if (is_wanted(*names)) *names = one_name_a_column(file, *names);
    }
    if (!is_wanted({columns.time})) columns.time.clear();
    credence::detail::check_columns(columns);
    rows_ = rows_of(columns.is_regression() ? columns.inputs[0] : columns.obs[0]);
  }

  FileLog read(const Layout& layout) && {
    const Columns& columns = log_.columns;
    // A simulation of one episode has one observation more than it has actions.
    log_.has_successor_rows = !columns.action.empty() && rows_of(columns.action[0]) + 1 == rows_ &&
                              columns.next_obs.empty() && columns.episode.empty() && columns.done.empty() &&
                              layout.library.empty();
    const std::size_t steps = rows_ - (log_.has_successor_rows ? 1 : 0);
    log_.obs = signals(columns.obs, rows_);
    log_.action = signals(credence::detail::action_names(columns), steps);
    log_.next_obs = signals(columns.next_obs.empty() ? next_obs_of(layout) : columns.next_obs, rows_);
    if (!columns.time.empty()) log_.time = std::move(signals({columns.time}, rows_)[0]);
    if (!inputs_only_)
      log_.targets = signals(columns.is_regression() ? columns.targets : Names{columns.reward}, steps);
    for (Signal* signal : log_.all_signals()) signal->resize(rows_, NAN);

    read_ids();
    log_.add_episode(rows_ - log_.rows());
    mark_episodes(file_, layout, log_);
    const Signal done = marks(columns.done);
    for (std::size_t row = 0; row < done.size(); ++row) {
      if (done[row] != 0 && std::ranges::count(layout.ends, columns.done) == 0) log_.done.push_back(row);
    }
    std::ranges::sort(log_.done);
    log_.may_hide_resets = log_.may_hide_resets && log_.ids.empty() && done.empty() && log_.time.empty();
    return std::move(log_);
  }

 private:
  [[nodiscard]] std::size_t rows_of(const std::string& name) const {
    return file_.info(split_index(file_, name).first).rows();
  }

  void read_ids() {
    std::map<double, int> numbers;
    for (std::size_t row = 0; const double name : marks(log_.columns.episode)) {
      const int id = numbers.try_emplace(name, static_cast<int>(numbers.size())).first->second;
      if (log_.ids.empty() || log_.ids.back() != id) {
        log_.add_episode(row - log_.rows());
        log_.ids.push_back(id);
      }
      ++row;
    }
  }

  /// Empty if there is no such column.
  [[nodiscard]] Signal marks(const std::string& name) const {
    std::vector<Signal> column = signals({name}, rows_);
    if (column.empty()) return {};
    const auto missing = std::ranges::find_if_not(column[0], is_present);
    require(missing == column[0].end(), "'{}' has no value at row {}", name, missing - column[0].begin());
    return std::move(column[0]);
  }

  /// Columns that were named, unless only inputs are needed and the file lacks them.
  [[nodiscard]] bool is_wanted(const Names& names) const {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return !name.empty() && (!inputs_only_ || names_an_array(file_, name));
    });
  }

  [[nodiscard]] std::vector<Signal> signals(const Names& names, std::size_t rows) const {
    std::vector<Signal> columns;
    if (is_wanted(names)) read_slices(file_, slices_of(file_, names), rows, columns);
    return columns;
  }

  /// The layout's own next observations, if the observations are columns of its own.
  [[nodiscard]] Names next_obs_of(const Layout& layout) const {
    Names names;
    for (const std::string& name : log_.columns.obs) {
      if (layout.next_obs.empty() || split_index(file_, name).first != layout.obs) return {};
      names.push_back(layout.next_obs + name.substr(layout.obs.size()));
    }
    return names;
  }

  const ArrayFile& file_;
  bool inputs_only_;
  FileLog log_;
  std::size_t rows_ = 0;
};

/// Whether the columns say no more than the layout does.
bool restates(const Columns& columns, const Layout& layout) {
  const auto same_or_none = [](const Names& names, const std::string& own) {
    return names.empty() || names == Names{own};
  };
  return columns.obs == Names{layout.obs} && columns.action == Names{layout.action} &&
         same_or_none(columns.next_obs, layout.next_obs) &&
         (columns.reward.empty() || columns.reward == layout.reward) && columns.time.empty() &&
         columns.episode.empty() &&
         (columns.done.empty() || std::ranges::count(layout.ends, columns.done) > 0);
}

/// Gives the log a model's columns, if it has their shape.
void adopt_columns(Columns model, bool inputs_only, FileLog& log) {
  Columns& own = log.columns;
  for (const auto& [names, numbered] : {std::tie(model.obs, own.obs), std::tie(model.action, own.action)}) {
    require(names == numbered || !std::ranges::is_permutation(names, numbered),
            "numbered columns cannot be reordered; name an array's columns as in 'observations[2]'");
  }
  if (inputs_only) model.time.clear();
  if (inputs_only || model.reward.empty()) own.reward = model.reward;
  if (own.action.size() == 1 && (model.action_choices == 0 || own.action_choices <= model.action_choices)) {
    own.action_choices = model.action_choices;
  }
  credence::detail::require_same_shape(model, own);
  own = std::move(model);
}

FileLog read_known(const ArrayFile& file, Layout layout, const ReadOptions& options) {
  const Columns& columns = options.columns;
  const bool is_restated = restates(columns, layout);
  if (is_restated && columns.reward.empty() && layout.kind == Layout::Kind::flat) layout.reward.clear();
  FileLog log = read_layout(file, layout);
  if (is_restated || columns == Columns{.action_choices = columns.action_choices}) {
    if (!columns.obs.empty() && columns.reward.empty()) log.columns.reward.clear();
    if (columns.action_choices > 0) log.columns.action_choices = columns.action_choices;
  } else {
    require(!columns.obs.empty() || columns.is_regression(),
            "name the arrays of the observations too (--obs), or no column at all; the arrays are {}",
            file.contents());
    adopt_columns(columns, options.inputs_only, log);
  }
  if (options.inputs_only || log.columns.reward.empty()) log.targets.clear();
  return log;
}

/// The arrays that the names are of, where the file has them.
Names arrays_named(const ArrayFile& file, std::initializer_list<Names> lists) {
  Names arrays;
  for (const Names& names : lists) {
    for (const std::string& name : names) {
      if (names_an_array(file, name)) arrays.push_back(split_index(file, name).first);
    }
  }
  return arrays;
}

FileLog read_named(const ArrayFile& file, const Layout& layout, const ReadOptions& options) {
  const Columns& columns = options.columns;
  require(columns.is_regression() || layout.kind == Layout::Kind::flat,
          "{}'s arrays are not one row a step, and cannot be named as columns: name none", layout.library);
  require(!columns.is_regression() || !columns.inputs.empty(),
          "name the arrays of the inputs too (--inputs)");
  const Names own_marks = layout.kind == Layout::Kind::flat ? layout.marks() : Names();
  // One row with a value for each numbered column is a question, and no vector of steps.
  const bool is_one_row = std::ranges::any_of(
      columns.is_regression() ? columns.inputs : columns.obs, [&](const std::string& name) {
        return options.inputs_only && split_index(file, name).second &&
               file.info(split_index(file, name).first).rows() == 1;
      });
  const ArrayView view(
      file,
      is_one_row ? Names()
                 : arrays_named(file, {columns.obs, columns.inputs, columns.action, columns.next_obs,
                                       columns.targets}),
      arrays_named(file, {{columns.reward, columns.done, columns.episode, columns.time}, own_marks}));
  FileLog log = NamedArrays(view, options).read(layout);
  log.summary.format = fmt::format("{} with named arrays", file.container());
  view.finish(log);
  return log;
}

}  // namespace

FileLog read_arrays(const ArrayFile& file, const ReadOptions& options) {
  const Columns& columns = options.columns;
  const Layout layout = recognise_layout(file);
  const bool known = !layout.library.empty();
  const bool named =
      columns.is_regression() || (!columns.obs.empty() && (!known || names_an_array(file, columns.obs[0])));
  if (named && !(restates(columns, layout) && layout.library != kAnyReplayBuffer))
    return read_named(file, layout, options);
  require(known,
          "the layout is not a known one, so name its arrays (--obs, --action, and --next-obs, --done or "
          "--episode); the arrays are {}",
          file.contents());
  const bool is_flat = layout.kind == Layout::Kind::flat;
  const ArrayView view(
      file,
      is_flat
          ? arrays_named(file, {parts_of(file, layout.obs), parts_of(file, layout.action), {layout.next_obs}})
          : Names(),
      is_flat ? layout.marks() : Names());
  FileLog log = read_known(view, layout, options);
  log.summary.format = fmt::format("{} from {}", file.container(), layout.library);
  view.finish(log);
  return log;
}

}  // namespace credence::io::detail
