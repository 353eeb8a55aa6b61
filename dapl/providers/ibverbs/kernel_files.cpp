#include "dapl/providers/ibverbs/kernel_files.hpp"

#include <array>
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

}  // namespace dapl::ibverbs
