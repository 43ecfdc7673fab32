#pragma once

#include <chrono>
#include <optional>

#include "host/model/simulator/calibrated.hpp"
#include "host/model/simulator/rollouts.hpp"
#include "host/model/simulator/stored.hpp"

namespace credence::calibration {

/// Roll-outs with a journal of what the costly stages made of them. A calibration is deterministic, so it is
/// resumed by running it again, and taking from the journal each result that is there. A result's key is what
/// went into it, so one that no longer applies is not found.
class JournaledRollouts : public Rollouts {
 public:
  JournaledRollouts(const SimulatorSpec& simulator, std::vector<Parameter> parameters, const Record& record,
                    const CalibrateOptions& options);

  /// Reads the checkpoint if it is to be resumed, and gives it if it is a finished model. Throws InputError
  /// if it is of another log or of other options.
  std::optional<detail::Archive> open();

  [[nodiscard]] std::string key_of(const Matrix& input) const;
  /// Sets the fields that `list(field)` names, and the counts. false: the journal does not have them.
  bool recall(const std::string& key, const auto& list) {
    if (!has(key)) return false;
    detail::fetch_from(journal_, key, with_counts(list));
    return true;
  }
  void keep(const std::string& key, const auto& list) {
    if (settings_.checkpoint.empty()) return;
    detail::store_as(journal_, key, with_counts(list));
    unsaved_ = true;
    if (std::chrono::steady_clock::now() - saved_ >=
        std::chrono::duration<double>(settings_.checkpoint_every))
      save();
  }
  /// Runs `work`, which sets the listed fields from `input`, unless they can be recalled.
  void remember(const Matrix& input, const auto& list, const auto& work) {
    const std::string key = key_of(input);
    if (recall(key, list)) return;
    work();
    keep(key, list);
  }

  /// Writes the journal, if it has anything new.
  void save();
  /// Writes this in its place.
  void save(const detail::Archive& archive);
  /// Of a checkpoint that could not be written.
  [[nodiscard]] const std::optional<Warning>& trouble() const { return trouble_; }
  [[nodiscard]] const std::string& log_fingerprint() const { return log_fingerprint_; }
  [[nodiscard]] const std::string& problem_fingerprint() const { return problem_fingerprint_; }

 private:
  auto with_counts(const auto& list) {
    const auto all = [this, &list](const auto& field) {
      this->fields(field);
      list(field);
    };
    return detail::Listed<decltype(all)>{all};
  }
  bool has(const std::string& key);

  const CalibrateOptions& settings_;
  std::string setup_, log_fingerprint_, problem_fingerprint_;
  detail::Archive journal_;
  bool unsaved_ = false, unconfirmed_ = false;
  std::chrono::steady_clock::time_point saved_ = std::chrono::steady_clock::now();
  std::optional<Warning> trouble_;
};

}  // namespace credence::calibration
