#pragma once

#include <credence/log.hpp>

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

// How rows are held out, cut into segments and sampled. Neighbouring rows are correlated, so they stay
// together.
namespace credence::detail {

/// Successive rows of one episode.
using Stretch = Log::Episode;

std::size_t rows_of(std::span<const Stretch> stretches);
std::size_t longest_of(std::span<const Stretch> stretches);

/// Every episode, after its warm-up.
std::vector<Stretch> after_warm_up(std::span<const Stretch> episodes, int warm_up);

struct Split {
  std::vector<Stretch> training;
  std::vector<Stretch> held_out;
};

/// Deals the stretches' rows into blocks, which end after these counts of them, and holds out some blocks.
Split hold_out(std::span<const Stretch> stretches, std::span<const std::size_t> block_ends,
               const std::function<bool(std::size_t block)>& is_held);

/// Segments of `length` rows, with each cut moved on by `phase` of that. A last one of under `shortest` rows
/// joins the one before it.
std::vector<Stretch> cut_stretch(const Stretch& stretch, double length, double phase = 0,
                                 std::size_t shortest = 1);

/// The place of one of `count` items that are sampled, in order and evenly, from `all`.
std::size_t sampled_place(std::size_t index, std::size_t count, std::size_t all);

/// Stretches of episodes with about `rows` rows in all, spread evenly over the log. Statistics taken on them
/// cost the same for a log of any length.
std::vector<Stretch> sample_stretches(const Log& log, std::size_t rows);

}  // namespace credence::detail
