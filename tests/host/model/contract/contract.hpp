#pragma once

#include <credence/model.hpp>

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>

namespace credence::test {

/// A kind of model. To hold it to the contract:
///   INSTANTIATE_TEST_SUITE_P(Name, EveryModel, testing::Values(Kind{...}));
struct Kind {
  /// Learns the plant of `lag_log`, in plants.hpp.
  std::function<Model(const Log& log)> learn;
  std::function<Model(const std::filesystem::path& path)> load = [](const std::filesystem::path& path) {
    return credence::load(path);
  };
  bool allocates = false;  ///< a state's `estimate`, `update` or `step` may
  bool responds = true;    ///< its draws can be linearised
};

class EveryModel : public testing::TestWithParam<Kind> {};

}  // namespace credence::test
