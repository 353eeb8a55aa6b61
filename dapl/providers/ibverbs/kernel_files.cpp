#include "dapl/providers/ibverbs/kernel_files.hpp"

#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>

#include "support/thread.hpp"

namespace dapl::ibverbs {

void for_each_line(const char* path, const std::function<void(std::string_view line)>& visit) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "re"));
  if (!file) return;
  std::array<char, PATH_MAX + 128> line{};
  while (std::fgets(line.data(), static_cast<int>(line.size()), file.get()) != nullptr) {
    visit({line.data(), std::strcspn(line.data(), "\n")});
  }
}

std::optional<AddressRange> mapping_of(std::string_view line) {
  AddressRange range{};
  const char* const end = line.data() + line.size();
  const auto [dash, error] = std::from_chars(line.data(), end, range.begin, 16);
  if (error != std::errc() || dash == end || *dash != '-' ||
      std::from_chars(dash + 1, end, range.end, 16).ec != std::errc()) {
    return std::nullopt;
  }
  return range;
}

}  // namespace dapl::ibverbs
