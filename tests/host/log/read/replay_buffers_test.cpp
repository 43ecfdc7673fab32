#include <fmt/format.h>
#include <hdf5.h>

#include <random>

#include "tests/host/log/read/plant.hpp"

namespace credence::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A system without noise, so that one wrong pairing breaks its equation.
struct Simulation {
  std::vector<double> obs, actions, next_obs, rewards, ends;
  std::mt19937_64 engine;

  explicit Simulation(std::uint64_t seed = 1) : engine(seed) {}
  double draw() { return std::uniform_real_distribution<double>(-1, 1)(engine); }
  static double step(double x, double u) { return 0.95 * x + 0.1 * std::sin(u); }

  void add(double x, double u, double next, double reward, bool ends_episode) {
    obs.push_back(x);
    actions.push_back(u);
    next_obs.push_back(next);
    rewards.push_back(reward);
    ends.push_back(ends_episode ? 1 : 0);
  }

  /// With `resets_in_a_row`, as in Gymnasium 1.x.
  Simulation& run(int episodes, int steps, bool resets_in_a_row = false) {
    for (double x = draw(); episodes-- > 0;) {
      for (int i = 0; i < steps; ++i, x = next_obs.back()) {
        const double u = draw();
        add(x, u, step(x, u), 1 + x, i + 1 == steps);
      }
      const double last = std::exchange(x, draw());
      if (resets_in_a_row) add(last, draw(), x, 0, false);
    }
    return *this;
  }

  [[nodiscard]] TestArrays arrays(const std::vector<std::string>& names) const {
    TestArrays named;
    for (std::size_t i = 0; const auto* values : {&obs, &actions, &next_obs, &rewards, &ends}) {
      if (!names[i].empty()) named[names[i]] = {{values->size()}, *values};
      ++i;
    }
    return named;
  }
};

class ReplayBuffers : public Reading {
 protected:
  static void expect_steps(const io::Dataset& data, std::size_t transitions, std::size_t episodes) {
    EXPECT_EQ(data.buffer.size(), transitions);
    EXPECT_EQ(data.buffer.episodes(), episodes);
    for (std::size_t i = 0; i < data.buffer.size(); ++i) {
      const Row row = data.buffer[i];
      ASSERT_EQ(row.next_obs[0], Simulation::step(row.obs[0], row.action[0])) << i;
      ASSERT_TRUE(row.targets.empty() || row.targets[0] == 1 + row.obs[0]) << i;
    }
  }

  static void edit(const std::filesystem::path& path, const std::function<void(hid_t)>& change) {
    const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
    change(file);
    ASSERT_GE(H5Fclose(file), 0);
  }

  static void set_attribute(hid_t file, const char* name, hid_t type, const void* value) {
    const hid_t space = H5Screate(H5S_SCALAR);
    const hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    EXPECT_GE(H5Awrite(attribute, type, value), 0);
    for (const hid_t id : {attribute, space}) H5Idec_ref(id);
  }

  const std::vector<std::string> mixed{"obs", "action", "next_obs", "rewards", "truncated"};
  const std::vector<std::string> d4rl{"observations", "actions", "", "rewards", "terminals"};
};

TEST_F(ReplayBuffers, KeepTheRewardUnderAnyOfItsUsualNames) {
  const io::Dataset data = read(write_npz(Simulation().run(10, 200).arrays(mixed)));
  expect_steps(data, 2000, 10);
  EXPECT_EQ(data.buffer.columns().reward, "reward");
  EXPECT_THAT(kinds_of(data), testing::IsEmpty());
}

TEST_F(ReplayBuffers, LeaveOutAVectorEnvironmentsResets) {
  const Simulation gymnasium = Simulation().run(10, 200, true);
  for (const std::vector<std::string>& names : {mixed,
                                                {"obs", "action", "next_obs", "", "truncated"},
                                                {"observations", "actions", "", "rewards", "timeouts"}}) {
    const io::Dataset data = read(write_npz(gymnasium.arrays(names)));
    expect_steps(data, 2000, 10);
    EXPECT_THAT(kinds_of(data), ElementsAre("reset"));
  }
  Simulation earlier = Simulation().run(10, 200);
  for (std::size_t row = 199; row < 1999; row += 200) earlier.next_obs[row] = earlier.obs[row + 1];
  expect_steps(read(write_npz(earlier.arrays(mixed))), 1990, 10);
}

TEST_F(ReplayBuffers, GiveEachEnvironmentAStreamOfItsOwn) {
  const std::vector streams{Simulation(1).run(2, 50).arrays(mixed), Simulation(2).run(2, 50).arrays(mixed),
                            Simulation(3).run(2, 50).arrays(mixed)};
  for (const bool steps_first : {true, false}) {
    TestArrays stacked;
    for (const std::string& name : mixed) {
      TestArray& array = stacked[name] = {.shape = {steps_first ? 100U : 3U, steps_first ? 3U : 100U}};
      if (name == "obs" || name == "next_obs" || name == "action") array.shape.push_back(1);
      for (std::size_t i = 0; i < 300; ++i)
        array.values.push_back(
            streams[steps_first ? i % 3 : i / 100].at(name).values[steps_first ? i / 3 : i % 100]);
    }
    expect_steps(read(write_npz(stacked)), 300, 6);
    expect_steps(read(write_npz(stacked), {.obs = {"obs[0]"}, .action = {"action"}}), 300, 6);
    stacked.erase("next_obs");
    expect_steps(read(write_hdf5(stacked)), 294, 6);
  }
}

TEST_F(ReplayBuffers, AlignTheRewardsOfEarlyD3rlpy) {
  Simulation early = Simulation().run(3, 20);
  for (std::size_t row = 60; row-- > 0;) early.rewards[row] = row % 20 == 0 ? 0 : early.rewards[row - 1];
  TestArrays arrays = early.arrays({"observations", "actions", "", "rewards", "episode_terminals"});
  arrays["discrete_action"] = {{}, {0}};
  expect_steps(read(write_hdf5(arrays)), 57, 3);
  arrays["rewards"] = {{60}, Simulation().run(3, 20).rewards};
  EXPECT_REFUSED(read(write_hdf5(arrays)), "there is no 'version'");
  arrays["version"] = {{}, {1}};
  expect_steps(read(write_hdf5(arrays)), 57, 3);
}

TEST_F(ReplayBuffers, SplitD4rlHoweverItsTimeoutsAreSaved) {
  TestArrays arrays = Simulation().run(10, 200).arrays(d4rl);
  const TestArray timeouts = arrays["terminals"];
  std::ranges::fill(arrays["terminals"].values, 0);
  const io::Dataset unmarked = read(write_hdf5(arrays));
  expect_steps(unmarked, 1990, 10);
  EXPECT_THAT(unmarked.findings, ElementsAre(HasSubstr("every 200 rows")));

  arrays["infos/limit"] = timeouts;
  const std::filesystem::path linked = write_hdf5(arrays);
  edit(linked,
       [](hid_t file) { H5Lcreate_soft("/infos/limit", file, "timeouts", H5P_DEFAULT, H5P_DEFAULT); });
  expect_steps(read(linked), 1990, 10);
  EXPECT_THAT(read(linked).findings, testing::IsEmpty());

  arrays["truncations"] = timeouts;
  EXPECT_THAT(read(write_hdf5(arrays)).findings, testing::IsEmpty());
  expect_steps(read(write_hdf5(arrays)), 1990, 10);
}

TEST_F(ReplayBuffers, NeedOnlyTheArraysThatTheyUse) {
  const std::filesystem::path path = write_hdf5(Simulation().run(2, 5).arrays(d4rl));
  edit(path, [](hid_t file) {
    H5Lcreate_soft("/nowhere", file, "dangling", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/", file, "loop", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_external("other.h5", "/x", file, "outside", H5P_DEFAULT, H5P_DEFAULT);
  });
  expect_steps(read(path), 8, 2);
  EXPECT_REFUSED(read(path, {.obs = {"outside"}}), "another file");
}

TEST_F(ReplayBuffers, ReadTheFilledRowsOfTianshousRingInOrder) {
  const std::vector<std::string> names{"_meta/obs", "_meta/act", "_meta/obs_next", "_meta/rew", "_meta/done"};
  const auto ring = [&](long size, long next) {
    TestArrays arrays = Simulation().run(1, static_cast<int>(size)).arrays(names);
    for (auto& [name, array] : arrays) {
      array.values.resize(array.shape[0] = 50);
      if (size == 50) std::rotate(array.values.begin(), array.values.end() - next, array.values.end());
    }
    std::filesystem::path path = write_hdf5(arrays);
    edit(path, [&](hid_t file) {
      set_attribute(file, "_size", H5T_NATIVE_LONG, &size);
      set_attribute(file, "_insertion_idx", H5T_NATIVE_LONG, &next);
    });
    return path;
  };
  expect_steps(read(ring(30, 30)), 30, 1);
  expect_steps(read(ring(30, 30), {.obs = {names[0]}, .action = {names[1]}, .next_obs = {names[2]}}), 30, 1);
  expect_steps(read(ring(50, 7)), 50, 1);
  EXPECT_REFUSED(read(ring(60, 7)), "'_size' is 60");
}

TEST_F(ReplayBuffers, TakeMinarisActionFromItsRecordedSpace) {
  TestArrays arrays{{"episode_0/observations", {{3}, {1, 2, 3}}},
                    {"episode_0/actions", {{2}, {1, 2}, true}},
                    {"episode_0/rewards", {{2}, {5, 6}}}};
  const auto with_space = [&](std::string_view space) {
    scratch.write("metadata.json", fmt::format(R"({{"action_space": {}}})", space));
    return read(write_hdf5(arrays));
  };
  const io::Dataset discrete = with_space(R"("{\"type\": \"Discrete\", \"start\": 1, \"n\": 5}")");
  EXPECT_EQ(discrete.buffer.columns().action_choices, 5);
  EXPECT_EQ(rows_of(discrete), (Rows{{0, 1, 0, 2, 5}, {1, 2, 1, 3, 6}}));
  EXPECT_EQ(with_space(R"("{\"type\": \"Box\", \"high\": [Infinity]}")").buffer.columns().action_choices, 0);
  EXPECT_REFUSED(with_space(R"("{\"n\": 5}")"), "action_space is damaged");

  arrays["episode_0/actions/a"] = arrays.extract("episode_0/actions").mapped();
  arrays["episode_0/actions/b"] = {{2, 1}, {7, 8}};
  EXPECT_EQ(rows_of(with_space(R"({"type": "Dict"})")), (Rows{{0, 1, 1, 7, 2, 5}, {1, 2, 2, 8, 3, 6}}));
}

TEST_F(ReplayBuffers, ReadD3rlpy2AndRobomimic) {
  TestArrays d3rlpy{{"num_episodes", {{}, {11}}}}, robomimic;
  for (int episode = 0; episode < 11; ++episode) {
    const Simulation simulation = Simulation(episode).run(1, 5);
    const auto numbered = [&](const char* name) { return fmt::format("{}_{}", name, episode); };
    const auto grouped = [&](const char* name) { return fmt::format("data/demo_{}/{}", episode, name); };
    d3rlpy.merge(
        simulation.arrays({numbered("observations"), numbered("actions"), "", numbered("rewards"), ""}));
    robomimic.merge(simulation.arrays({grouped("obs/position"), grouped("actions"),
                                       grouped("next_obs/position"), grouped("rewards"), grouped("dones")}));
    robomimic[grouped("obs/camera")] = {{5, 2, 2, 3}, std::vector<double>(60)};
  }
  expect_steps(read(write_hdf5(d3rlpy)), 44, 11);
  expect_steps(read(write_hdf5(robomimic)), 55, 11);
}

}  // namespace
}  // namespace credence::test
