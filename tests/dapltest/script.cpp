#include "tests/dapltest/script.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>

#include "tools/common/program.hpp"

namespace dapltest {
namespace {

constexpr std::size_t kLargestFile = 1 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

std::string read_small_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents(kLargestFile + 1, '\0');
  file.read(contents.data(), static_cast<std::streamsize>(contents.size()));
  if (file.good()) client::refuse("{}: larger than the limit of {} bytes", path, kLargestFile);
  if (!file.eof()) client::refuse("{}: {}", path, support::errno_text(errno));
  contents.resize(file.gcount());
  if (contents.find('\0') != std::string::npos) client::refuse("{}: not UTF-8 text", path);
  if (contents.starts_with(kByteOrderMark)) contents.erase(0, kByteOrderMark.size());
  if (contents.find('\n') == std::string::npos)
    std::replace(contents.begin(), contents.end(), '\r', '\n');
  return contents;
}

Arguments split_words(const std::string& lines) {
  Arguments words;
  std::istringstream all(lines);
  for (std::string line; std::getline(all, line);) {
    line.erase(std::min(line.find('#'), line.size()));
    line.erase(line.find_last_not_of("\\ \t\r") + 1);
    std::istringstream one(line);
    for (std::string word; one >> word;) words.push_back(word);
  }
  return words;
}

Command parse_with_script(Arguments arguments) {
  // After -T, -f belongs to the test.
  const auto flag = std::find_if(arguments.begin(), arguments.end(), [](const std::string& word) {
    return word == "-f" || word.starts_with("-T");
  });
  if (flag == arguments.end() || *flag != "-f") return parse_command(arguments);
  if (flag + 1 == arguments.end()) client::refuse("-f needs a value");

  const std::string path = flag[1];
  const Arguments script = split_words(read_small_file(path));
  if (script.empty()) client::refuse("{}: holds no arguments", path);
  arguments.insert(arguments.erase(flag, flag + 2), script.begin(), script.end());
  try {
    return parse_command(arguments);
  } catch (const client::UsageError& error) {
    client::refuse("{}: {}", path, error.what());
  }
}

}  // namespace dapltest
