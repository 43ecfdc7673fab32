#pragma once

#include <credence/identify.hpp>

#include <cstdint>
#include <map>

#include "host/base/file/archive.hpp"
#include "host/model/reach.hpp"
#include "host/model/state_space/mixture.hpp"
#include "host/model/state_space/record.hpp"

namespace credence::detail {

/// Raised with any change to which tasks the search asks for, so that no older journal is taken for its own.
inline constexpr int kSearchVersion = 7;

/// What `resume` needs. A finished model has no journal.
struct SearchCheckpoint {
  int version = kSearchVersion;
  std::uint64_t fingerprint = 0;                       ///< of the log
  std::map<std::size_t, std::vector<double>> journal;  ///< the result of each finished task, by its number
};

/// All that a StateSpaceModel consists of.
struct Identified {
  Columns columns;
  IdentifyOptions options;
  IdentifySummary summary;
  Units units;
  Mixture mixture;
  ModelStructure linear_structure;
  Mixture linear;  ///< without components where `mixture` is itself linear
  Reach reach;
  SearchCheckpoint checkpoint;
  bool renewed = false;  ///< it has the structure and the units of an earlier model
};

StateSpaceModel make_model(Identified state);
const Identified& state_of(const StateSpaceModel& model);
/// The model as one from `identify`, if it is one.
std::optional<StateSpaceModel> identified_model(const Model& model);
/// What its file holds.
Archive to_archive(Identified model);

}  // namespace credence::detail
