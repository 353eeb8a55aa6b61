// Command lines in files.
#pragma once

#include <string>
#include <string_view>

#include "tests/dapltest/command.hpp"

namespace dapltest {

// A script or a suite, which may have up to 1 MiB. Throws client::UsageError.
std::string read_small_file(const std::string& path);

// Splits at white space. '#' starts a comment, and a backslash at the end of a line is dropped.
Arguments split_words(const std::string& lines);

// Parses the program's arguments, with the words of a script in place of "-f SCRIPT".
Command parse_with_script(Arguments arguments);

}  // namespace dapltest
