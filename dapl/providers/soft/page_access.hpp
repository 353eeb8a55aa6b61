// Finding out, without a signal, whether this process can read or write its pages.
#pragma once

#include "dapl/providers/soft/areas.hpp"

namespace dapl::soft {

enum class PageAccess : std::uint8_t { Read, Write };

// Faults the page in, or returns false. It changes no byte, even under another thread's stores.
bool touch_page(std::uint64_t page, PageAccess access);

// Makes at most a few pages of each mapping resident, since a region may be larger than memory.
bool is_accessible(const PageRange& pages, PageAccess access);

}  // namespace dapl::soft
