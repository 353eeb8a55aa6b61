#pragma once

#include <cstddef>
#include <string>

namespace dtest {

// Prints how long it takes to create and to free one DAT object of each kind.
void print_call_times(const std::string& adapter_name, std::size_t region_size);

}  // namespace dtest
