#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/log/checks/file_log.hpp"

// LabVIEW's measurement files (.lvm): segments of rows, each of which may have a header of its own.
namespace credence::io::detail {

bool is_labview(std::string_view opening);

/// The file as one table with commas, whose column X_Value is the clock. Channels on different clocks get
/// rows of their own, and only the `wanted` ones make a row. `lines` is given the file's line for each of the
/// table's.
std::string labview_as_table(std::string_view text, const std::vector<std::string>& wanted, Places& lines);

}  // namespace credence::io::detail
