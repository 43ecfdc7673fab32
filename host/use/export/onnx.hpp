#pragma once

#include <credence/replay_buffer.hpp>

#include <string>

#include "host/model/equations/graph.hpp"

namespace credence::detail {

/// The bytes of an ONNX file, with the columns' names among its metadata. A build without
/// the ONNX library throws InputError.
std::string encode_onnx(const Graph& graph, const Columns& columns, bool doubles);

}  // namespace credence::detail
