// Where the log's lines go. A line is dropped rather than waited for, since the caller may hold an
// IA's lock and the reader may never come.
#pragma once

#include <string_view>

namespace support {

// Returns whether all of `line` was taken. Raises no signal, and leaves stderr's flags alone.
bool offer_to_stderr(std::string_view line);
bool offer_to_syslog(int priority, std::string_view line);

}  // namespace support
