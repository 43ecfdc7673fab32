#include <hdf5.h>

#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "host/log/read/python_json.hpp"
#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

using namespace std::string_literals;

class Arrays : public Reading {
 protected:
  /// The arrays with more added, or replaced.
  static TestArrays with(TestArrays arrays, const TestArrays& more) {
    for (const auto& [name, array] : more) arrays[name] = array;
    return arrays;
  }

  /// Reads one npy array of two rows.
  [[nodiscard]] Rows read_npy(const std::string& bytes) const {
    return rows_of(read(write_zip({{"x.npy", bytes}}, true), {.obs = {"x"}}));
  }

  // Each holds the episodes 0 -> 1 and 10 -> 11.
  const Rows apart{{0, 0, 0.5, 1, 5}, {0, 10, 0.25, 11, 7}};
  const TestArray obs{{4, 1}, {0, 1, 10, 11}};
  const TestArray actions{{4, 1}, {0.5, 9, 0.25, 9}};
  const TestArray rewards{{4}, {5, 9, 7, 9}};
  const TestArray ends{{4}, {0, 1, 0, 1}, true};
  const TestArray never{{4}, {0, 0, 0, 0}, true};
  const TestArrays d4rl{
      {"observations", obs}, {"actions", actions}, {"rewards", rewards}, {"terminals", ends}};
  const TestArrays imitation{
      {"obs", obs}, {"acts", {{2, 1}, {0.5, 0.25}}}, {"rews", {{2}, {5, 7}}}, {"indices", {{1}, {1}, true}}};
  const TestArrays minari{{"episode_2/observations", {{2, 1}, {0, 1}}},
                          {"episode_2/actions", {{1, 1}, {0.5}}},
                          {"episode_2/rewards", {{1}, {5}}},
                          {"episode_10/observations", {{2, 1}, {10, 11}}},
                          {"episode_10/actions", {{1, 1}, {0.25}}},
                          {"episode_10/rewards", {{1}, {7}}}};
};

TEST_F(Arrays, EveryLayoutGivesTheSameRowsInEitherContainer) {
  const TestArray before{{2, 1}, {0, 10}};
  const TestArray after{{2, 1}, {1, 11}};
  const TestArray& acts = imitation.at("acts");
  const TestArray& rews = imitation.at("rews");
  const TestArray unmarked{{2}, {0, 0}};
  const std::vector<std::pair<std::string, TestArrays>> layouts{
      {"D4RL", d4rl},
      {"D4RL", with(d4rl, {{"terminals", never}, {"timeouts", ends}})},
      {"D4RL",
       {{"observations", before},
        {"next_observations", after},
        {"actions", acts},
        {"rewards", rews},
        {"terminals", unmarked}}},
      {"d3rlpy", with(d4rl, {{"terminals", {{4}, {1, 1, 0, 0}}}, {"episode_terminals", ends}})},
      {"stable-baselines",
       {{"obs", obs}, {"actions", actions}, {"rewards", rewards}, {"episode_starts", {{4}, {1, 0, 1, 0}}}}},
      {"mbrl-lib",
       {{"obs", before}, {"next_obs", after}, {"action", acts}, {"reward", rews}, {"done", unmarked}}},
      {"imitation", imitation},
      {"Minari", minari}};
  for (const auto& [library, arrays] : layouts) {
    for (const io::Dataset& data :
         {read(write_npz(arrays)), read(write_hdf5(arrays)), read(write_hdf5(arrays, true))}) {
      EXPECT_EQ(rows_of(data), apart) << library;
      EXPECT_EQ(data.buffer.columns(), Columns::transitions(1, 1, true));
      EXPECT_THAT(data.files[0].format, testing::EndsWith(library));
    }
  }
}

TEST_F(Arrays, ReadsAMinariFolderWithDictionaryObservations) {
  const auto file = write_hdf5({{"episode_0/observations/goal", {{2}, {7, 8}}},
                                {"episode_0/observations/state", {{2, 2}, {1, 2, 3, 4}}},
                                {"episode_0/actions", {{1}, {0.5}}},
                                {"episode_0/rewards", {{1}, {5}}}});
  EXPECT_EQ(rows_of(read(file.parent_path())), (Rows{{0, 7, 1, 2, 0.5, 8, 3, 4, 5}}));
}

TEST_F(Arrays, AnEpisodeWithoutItsLastObservationIsNamed) {
  const TestArray three{{3, 1}, {1, 2, 3}};
  const TestArrays episode{
      {"episode_7/observations", three}, {"episode_7/actions", three}, {"episode_7/rewards", three}};
  EXPECT_REFUSED(read(write_hdf5(with(minari, episode))), "episode_7 has 3 observations for 3 actions");
  EXPECT_REFUSED(read(write_npz({{"obs", three}, {"acts", three}, {"indices", {{0}, {}}}})), "episode 0");
  EXPECT_REFUSED(read(write_npz(with(imitation, {{"indices", {{1}, {3}}}}))),
                 "episode 0 runs from step 0 to step 3");
}

TEST_F(Arrays, WholeActionsAreChoicesAcrossAllFiles) {
  const std::vector paths{
      write_npz(with(d4rl, {{"actions", {{4}, {0, 1, 0, 0}, true}}})),
      write_hdf5(with(d4rl, {{"actions", {{4}, {2, 0, 1, 0}}}, {"discrete_action", {{}, {1}}}}))};
  EXPECT_EQ(read(paths[0]).buffer.columns().action_choices, 2);
  const Columns model = io::read(paths).buffer.columns();
  EXPECT_EQ(model.action_choices, 3);
  EXPECT_EQ(rows_of(io::read(paths)), rows_of(io::read(paths, {model})));
  EXPECT_EQ(io::read(std::array{paths[1], paths[0]}).buffer.columns().action_choices, 3);
  EXPECT_EQ(read(paths[0], model).buffer.columns(), model);
  EXPECT_REFUSED(read(paths[1], read(paths[0]).buffer.columns()), "an action with 3 choices");
  EXPECT_EQ(
      read(write_npz(with(d4rl, {{"actions", {{4}, {-1, 1, 0, 0}, true}}}))).buffer.columns().action_choices,
      0);
}

TEST_F(Arrays, AModelsColumnsAreKeptIfTheShapeFits) {
  const auto path = write_hdf5(d4rl);
  Columns model{.obs = {"angle"}, .action = {"torque"}, .episode = "run"};
  const io::Dataset data = read(path, model);
  EXPECT_EQ(data.buffer.columns(), model);
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 0.5, 1}, {0, 10, 0.25, 11}}));
  model.time = "t";
  EXPECT_REFUSED(read(path, model), "no time step");
  EXPECT_EQ(read(path, model, true).buffer.size(), 4);
  EXPECT_REFUSED(read(path, Columns::transitions(2, 1)), "expected data with 2 observations");
  EXPECT_REFUSED(read(path, {.time = "t"}), "--obs");
}

TEST_F(Arrays, AnUnknownLayoutIsListedAndThenNamed) {
  const auto path = write_npz({{"s", {{4, 2}, {0, -1, 1, -2, 10, -3, 11, -4}}},
                               {"u", actions},
                               {"r", rewards},
                               {"run", {{4}, {3, 3, 4, 4}}},
                               {"stop", ends}});
  EXPECT_REFUSED(read(path), "'r' (4), 'run' (4), 's' (4x2), 'stop' (4), 'u' (4x1)");
  EXPECT_EQ(rows_of(read(path, {.obs = {"s[0]"}, .action = {"u"}, .reward = "r", .episode = "run"})), apart);

  const io::Dataset data = read(path, {.obs = {"s"}, .action = {"u"}, .done = "stop"});
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, -1, 0.5, 1, -2}, {0, 10, -3, 0.25, 11, -4}}));
  EXPECT_THAT(data.buffer.columns().obs, testing::ElementsAre("s[0]", "s[1]"));
  EXPECT_EQ(rows_of(read(path, data.buffer.columns())), rows_of(data));
  EXPECT_EQ(read(path, {.inputs = {"s"}, .targets = {"r"}}).buffer.size(), 4);
  EXPECT_EQ(
      read(path, {.obs = {"s"}, .reward = "absent", .time = "t", .next_obs = {"m", "n"}}, true).buffer.size(),
      4);
  EXPECT_REFUSED(read(path, {.obs = {"s"}, .action = {"v"}}), "there is no array 'v'");
  EXPECT_REFUSED(read(path, {.obs = {"s[2]"}}), "'s[2]' is not one column");
}

TEST_F(Arrays, NamingAKnownLayoutsArraysKeepsItsEpisodes) {
  const auto path = write_hdf5(with(d4rl, {{"infos/position", obs}}));
  for (const char* name : {"observations", "observations[0]", "infos/position"}) {
    EXPECT_EQ(rows_of(read(path, {.obs = {name}, .action = {"actions"}, .reward = "rewards"})), apart)
        << name;
  }
  EXPECT_EQ(rows_of(read(write_npz(imitation), {.obs = {"obs"}, .action = {"acts"}, .reward = "rews"})),
            apart);
}

TEST_F(Arrays, ReadsEachOfNumPysNumberTypes) {
  EXPECT_EQ(read_npy(npy_bytes("<f2", "2,", "\x00\xC1\x01\x00"s)), (Rows{{0, -2.5, std::ldexp(1, -24)}}));
  EXPECT_EQ(read_npy(npy_bytes(">f4", "2,", "\x3F\x80\0\0\xC0\x20\0\0"s)), (Rows{{0, 1, -2.5}}));
  EXPECT_EQ(read_npy(npy_bytes("|b1", "2L,", "\0\1"s)), (Rows{{0, 0, 1}}));
  for (const int bytes : {1, 2, 4, 8}) {
    const std::string data = std::string(bytes, '\xFF') + std::string(bytes - 1, '\0') + '\2';
    const std::string size = std::to_string(bytes);
    EXPECT_EQ(read_npy(npy_bytes(">i" + size, "2,", data)), (Rows{{0, -1, 2}}));
    EXPECT_EQ(read_npy(npy_bytes(">u" + size, "2,", data)), (Rows{{0, std::ldexp(1, 8 * bytes) - 1, 2}}));
  }
  // numpy.asfortranarray(numpy.arange(12).reshape(2, 3, 2))
  EXPECT_EQ(read_npy(npy_bytes("|u1", "2, 3, 2", "\0\6\2\10\4\12\1\7\3\11\5\13"s, true)),
            (Rows{{0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}));
}

TEST_F(Arrays, PicklesAreSkipped) {
  const auto path = write_zip(
      {{"x.npy", npy_bytes("|u1", "2,", "\1\2")}, {"infos.npy", npy_bytes("|O", "2,", "\x80\x04N.")}});
  EXPECT_EQ(read(path, {.obs = {"x"}}).buffer.size(), 1);
  EXPECT_REFUSED(read(path, {.obs = {"infos"}}), "pickled");
}

TEST_F(Arrays, AHeaderThatPromisesTooMuchIsRefused) {
  EXPECT_REFUSED(read_npy(npy_bytes("<f8", "1000000000,", "12345678")), "promises 8000000128 bytes");
  EXPECT_REFUSED(read_npy(npy_bytes("<f8", "4294967296, 4294967296", "")), "limit");
  EXPECT_REFUSED(read_npy(npy_bytes("<f8", "-1,", "")), "not a tuple of sizes");
  for (const bool deflate : {false, true}) {
    EXPECT_REFUSED(read(write_hdf5({{"x", {{1000000000}}}}, deflate), {.obs = {"x"}}),
                   "promises 8000000000 bytes");
  }
  EXPECT_REFUSED(read(write_hdf5({{"x", {{1ULL << 40, 4}}}}), {.obs = {"x"}}), "limit");
  const TestArray images{{4, 64, 64}, std::vector<double>(std::size_t{4} * 64 * 64)};
  EXPECT_REFUSED(read(write_npz(with(d4rl, {{"observations", images}}))), "the number of input columns");
}

TEST_F(Arrays, WhatHdf5NeverWroteHasTheFillValue) {
  for (const bool deflate : {false, true})
    EXPECT_EQ(rows_of(read(write_hdf5(with(d4rl, {{"timeouts", {{4}}}}), deflate))), apart);

  const std::filesystem::path path = scratch.path("filled.h5");
  const hsize_t rows = 4, chunk = 2, start = 0;
  const std::array<double, 3> values{1, 2, 7.5};
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, 1, &chunk);
  H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &values[2]);
  const hid_t space = H5Screate_simple(1, &rows, nullptr), memory = H5Screate_simple(1, &chunk, nullptr);
  const hid_t dataset = H5Dcreate2(file, "x", H5T_IEEE_F64LE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, nullptr, &chunk, nullptr);
  H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, values.data());
  for (const hid_t id : {dataset, memory, space, creation, file}) H5Idec_ref(id);
  EXPECT_EQ(rows_of(read(path, {.obs = {"x"}})), (Rows{{0, 1, 2}, {1, 2, 7.5}, {2, 7.5, 7.5}}));
}

TEST(PythonJson, KeepsItsInfinitiesAndItsText) {
  const auto parse = [](const std::string& text) { return io::detail::parse_python_json(text, "it"); };
  const nlohmann::json value =
      parse(R"( {"low": [-Infinity, 1.5, NaN], "to Infinity": {"n": 3, "none": []}} )");
  EXPECT_THAT(value.at("low").get<std::vector<double>>(),
              testing::ElementsAre(-HUGE_VAL, 1.5, testing::IsNan()));
  EXPECT_EQ(value.at("to Infinity").dump(), R"({"n":3,"none":[]})");
  for (const char* text :
       {"", "[]", "{", "{1: 2}", R"({"a" 2})", R"({"a": [1 2]})", R"({"a": [1,]})", "{} x"})
    EXPECT_REFUSED(parse(text), "it is damaged");
  EXPECT_REFUSED(parse(R"({"a": )" + std::string(100000, '[')), "it is damaged");
}

TEST_F(Arrays, BadValuesAndLengthsAreNamed) {
  const io::Dataset data = read(write_hdf5(with(d4rl, {{"observations", {{4, 1}, {0, 1, NAN, 3}}}})));
  EXPECT_EQ(rows_of(data), Rows{apart[0]});
  EXPECT_THAT(data.findings, testing::ElementsAre(testing::HasSubstr("1 missing cell of 4 (row 2)")));
  EXPECT_REFUSED(read(write_npz(with(d4rl, {{"terminals", {{4}, {0, NAN, 0, 1}}}}))), "no value at row 1");
  EXPECT_REFUSED(read(write_npz(with(d4rl, {{"rewards", {{3}, {1, 2, 3}}}}))),
                 "'rewards' has 3 rows, where 4");
  EXPECT_REFUSED(read(write_npz(with(d4rl, {{"next_observations", {{1, 1}, {1}}}}))), "differ in shape");
}

TEST_F(Arrays, DamagedFilesAreRefused) {
  for (const auto& path : {write_npz(d4rl), write_hdf5(d4rl)}) {
    resize_file(path, file_size(path) - 30);
    EXPECT_REFUSED(read(path), path.extension() == ".npz" ? "cut short" : "truncated");
  }
  std::string bytes = detail::read_file(write_zip({{"x.npy", npy_bytes("|u1", "4,", "abcd")}}));
  bytes[bytes.find("abcd")] = 'b';
  EXPECT_REFUSED(read(scratch.write("flipped.npz", bytes), {.obs = {"x"}}), "CRC");
  EXPECT_REFUSED(read(write_zip({{"content.xml", "<a/>"}})), "save a spreadsheet as xlsx or CSV");
  EXPECT_REFUSED(read(scratch.write("x.npy", npy_bytes("|u1", "1,", "a"))), "numpy.savez");
}

}  // namespace
}  // namespace credence::test
