#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace credence {

/// Names what a row holds: a transition (`obs`, `action`, `reward`) or a regression (`inputs`, `targets`).
/// A model keeps its columns, so that it can read further files in the same way.
struct Columns {
  std::vector<std::string> obs;
  std::vector<std::string> action;
  std::string reward;      ///< empty: no reward is predicted
  int action_choices = 0;  ///< n > 0: the one action column holds 0 .. n-1, and the model sees it one-hot
  std::string time;        ///< not empty: each transition has a time step, and the change scales with it

  std::vector<std::string> next_obs;  ///< in a file; empty: the successor is the next row
  std::string episode;                ///< in a file: an episode id
  std::string done;                   ///< in a file: marks an episode's last row

  std::vector<std::string> inputs;
  std::vector<std::string> targets;

  // What is known of the sensors, from the caller or from the checks. docs/checks.md gives the rules.
  std::map<std::string, double> counters;  ///< observations that wrap, each with its modulus
  /// Where an observation's sensor ends its range while the system goes on: a value there is only a bound.
  std::map<std::string, double> clipped_below, clipped_above;
  std::vector<std::string> angles, degrees, quaternion;  ///< a new model adds them to those of its options
  std::vector<std::string> keep;                         ///< the kinds of repair that are turned off

  /// Numbered names: obs0.., action0.., reward.
  static Columns transitions(int obs_dim, int action_dim, bool with_reward = false);
  /// Numbered names: x0.., y0...
  static Columns regression(int input_dim, int target_dim);

  [[nodiscard]] bool is_regression() const { return !targets.empty(); }
  /// What a model predicts, in order: `next_OBS` for each observation and then the reward, or the targets.
  [[nodiscard]] std::vector<std::string> outputs() const;

  bool operator==(const Columns&) const = default;
};

/// One step of a system. The spans are copied, not kept.
struct Transition {
  std::span<const double> obs;
  std::span<const double> action;
  std::span<const double> next_obs;
  double reward = 0;  ///< read only if the columns name a reward
  double dt = 0;      ///< read only if the columns name a time
  int span = 1;       ///< the logged rows that the step covers: more than 1 where the sensor is the slower
};

/// A stored row, valid until the buffer next changes. A regression has no observations.
struct Row {
  std::span<const double> obs;
  std::span<const double> action;  ///< or a regression's inputs
  std::span<const double> next_obs;
  std::span<const double> targets;  ///< the reward if there is one, or a regression's targets
  double dt = 0;                    ///< 0 without a time column
  std::size_t position = 0;         ///< how many stored rows of the same episode come before this one
  int span = 1;                     ///< as a Transition's. Without a time column, the change scales with it
};

/// Logged rows that training would repair, in data that was read to be scored and so still holds them.
template <typename Rows>
struct Suspects {
  double share = 0;                      ///< of the logged rows
  std::shared_ptr<const Rows> repaired;  ///< the data as training would take it; null without suspects
};

/// The data set D: rows in order of arrival, in double precision, grouped into episodes.
/// A value type: any number of threads may read it, or one may change it.
class ReplayBuffer {
 public:
  /// With a capacity, the oldest row is forgotten to make room; 0 grows without bound.
  explicit ReplayBuffer(Columns columns, std::size_t capacity = 0);

  /// Adds a row to the open episode. A wrong size or a value that is not finite throws and adds nothing.
  void append(const Transition& transition);
  void append(std::span<const double> inputs, std::span<const double> targets);
  /// Adds every row of `other`, with its episodes, and ends the last of them.
  void append(const ReplayBuffer& other);
  /// The next row starts a new episode.
  void end_episode() { episode_open_ = false; }

  /// Row 0 is the oldest that is still stored. `index` must be below `size()`.
  [[nodiscard]] Row operator[](std::size_t index) const;
  /// |D|: the rows stored now. Forgotten rows do not count.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] std::size_t episodes() const;
  [[nodiscard]] const Columns& columns() const { return columns_; }

  Suspects<ReplayBuffer> suspects;

 private:
  void store(const Row& row);

  Columns columns_;
  std::size_t capacity_;
  std::size_t obs_, action_, targets_, stride_;
  std::size_t block_rows_;
  std::deque<std::vector<double>> blocks_;  // growing never moves a row, so loading needs no second copy
  std::size_t first_ = 0;                   // row 0's place in the first block
  std::size_t size_ = 0;
  bool episode_open_ = false;
};

}  // namespace credence
