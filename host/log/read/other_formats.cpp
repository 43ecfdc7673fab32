#include "host/log/read/other_formats.hpp"

#include <zip.h>

#include <array>
#include <fstream>
#include <memory>

namespace credence::io::detail {

std::optional<OtherFormat> other_format_of(const std::filesystem::path& path) {
  constexpr OtherFormat kParquet{"Parquet", "parquet"}, kArrow{"Arrow", "parquet"}, kUlog{"PX4 ULog", "px4"};
  constexpr OtherFormat kRos1{"ROS 1 bag", "ros"}, kRos2{"ROS 2 bag", "ros"};
  std::error_code absent;
  if (is_directory(path, absent)) {
    if (exists(path / "metadata.yaml", absent)) return kRos2;
    if (exists(path / "state.json", absent) && exists(path / "dataset_info.json", absent)) return kArrow;
  }
  if (!is_regular_file(path, absent)) return std::nullopt;
  std::array<char, 16> bytes{};
  std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
  const std::string_view start(bytes.data(), bytes.size());
  // A table's first column may be called PAR1, but no control character follows that.
  if (start.starts_with("PAR1") && static_cast<unsigned char>(start[4]) == 0x15) return kParquet;
  if (start.starts_with(std::string_view("ARROW1\0", 7)) || start.starts_with("\xFF\xFF\xFF\xFF"))
    return kArrow;
  if (start.starts_with("ULog\x01\x12\x35")) return kUlog;
  if (start.starts_with("#ROSBAG V2.0")) return kRos1;
  if (start.starts_with("\x89MCAP") || start.starts_with("SQLite format 3")) return kRos2;
  if (!start.starts_with("PK\3\4")) return std::nullopt;
  const std::unique_ptr<zip_t, void (*)(zip_t*)> zip(zip_open(path.c_str(), ZIP_RDONLY, nullptr),
                                                     zip_discard);
  if (zip && zip_name_locate(zip.get(), "xl/workbook.xml", 0) >= 0) return OtherFormat{"xlsx", "xlsx"};
  return std::nullopt;
}

}  // namespace credence::io::detail
