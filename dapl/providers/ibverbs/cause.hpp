// Why something ended, in words.
#pragma once

#include <array>
#include <string_view>

#include "support/log.hpp"

namespace dapl::ibverbs {

// It takes no memory from the heap, because a failure to report an ending would lose that ending.
// A long text is cut short.
class Cause {
 public:
  template <typename... Args>
  explicit Cause(fmt::format_string<Args...> format, Args&&... arguments) {
    size_ = support::vformat_into(text_, format, fmt::make_format_args(arguments...));
  }

  operator std::string_view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 200> text_{};
  std::size_t size_ = 0;
};

}  // namespace dapl::ibverbs
