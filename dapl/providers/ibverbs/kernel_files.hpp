// The text files of /proc and /sys. Nothing here is a cancellation point.
#pragma once

#include <functional>
#include <string_view>

namespace dapl::ibverbs {

// Lines come without their newline. A file that cannot be opened has none.
void for_each_line(const char* path, const std::function<void(std::string_view line)>& visit);

}  // namespace dapl::ibverbs
