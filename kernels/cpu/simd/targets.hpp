#pragma once

#include <initializer_list>
#include <string_view>
#include <type_traits>

// Comes before Highway's own headers. It leaves AVX-512, AVX2, NEON and the portable baseline: each further
// target would lengthen the build, and the kernels keep vectors in arrays, which scalable ones do not allow.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

/// Of the tables that `function` gives in each instruction set's namespace, the one with this name.
#define CREDENCE_TABLE_NAMED(name, function) \
  table_named(name, &HWY_STATIC_DISPATCH(function), {HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function)})

namespace credence::detail::cpu {

/// One of `others` is null if its instruction set was not built.
template <typename Table>
const Table& table_named(std::string_view name, const Table& (*baseline)(),
                         std::initializer_list<const std::type_identity_t<Table>& (*)()> others) {
  for (const auto table : others) {
    if (table != nullptr && table().name == name) return table();
  }
  return baseline();
}

}  // namespace credence::detail::cpu
