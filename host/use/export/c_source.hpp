#pragma once

#include <credence/identify.hpp>

#include "host/model/state_space/mixture.hpp"
#include "host/use/export/c_text.hpp"
#include "host/use/export/frozen.hpp"

namespace credence::detail {

CSource c_source_of(const FrozenDraws& draws, const CNames& names);

/// `drawn` is the model's drawn_mixture().
CSource c_source_of(const StateSpaceModel& model, const Mixture& drawn, const CNames& names);

}  // namespace credence::detail
