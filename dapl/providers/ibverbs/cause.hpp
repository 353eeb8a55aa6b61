// Why something ended, in words.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace dapl::ibverbs {

// It takes no memory from the heap, because a failure to report an ending would lose that ending.
// A long text is cut short.
class Cause {
 public:
  template <typename... Args>
  explicit Cause(fmt::format_string<Args...> format, Args&&... arguments) {
    const auto values = fmt::make_format_args(arguments...);
    size_ = fmt::vformat_to_n(text_.data(), text_.size(), format, values).size;
  }

  operator std::string_view() const { return {text_.data(), std::min(size_, text_.size())}; }

 private:
  std::array<char, 200> text_{};
  std::size_t size_ = 0;
};

}  // namespace dapl::ibverbs
