#include <credence/error.hpp>

#include "host/use/export/onnx.hpp"

namespace credence::detail {

std::string encode_onnx(const Graph& /*graph*/, const Columns& /*columns*/, bool /*doubles*/) {
  throw InputError("this build cannot write ONNX: install libonnx-dev and libprotobuf-dev, and build again");
}

}  // namespace credence::detail
