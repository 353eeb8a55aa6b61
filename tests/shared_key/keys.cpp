#include "keys.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "tests/setting.hpp"

namespace shared_key_test {

PrivateFile::PrivateFile(std::string_view content)
    : path_(std::filesystem::temp_directory_path() / "shared-key-test-XXXXXX") {
  const support::Descriptor file(support::checked(mkstemp(path_.data()), "mkstemp"));
  std::ofstream(path_, std::ios::binary) << content;
}

PrivateFile::~PrivateFile() { std::remove(path_.c_str()); }

std::string PrivateFile::content() const {
  std::ostringstream text;
  text << std::ifstream(path_, std::ios::binary).rdbuf();
  return text.str();
}

Side open_side(const std::string& key_text, const char* transport) {
  const PrivateFile file(key_text);
  const Setting chosen_transport("DAPL_SOFT_TRANSPORT", transport);
  std::optional<Setting> key_file;
  if (!key_text.empty()) key_file.emplace("DAPL_SOFT_KEY_FILE", file.path().c_str());
  return Side("soft");
}

LoggedChild::LoggedChild(const std::function<void(const Line& parent)>& body)
    : Child([&](const Line& parent) {
        const support::Descriptor file(open(path().c_str(), O_WRONLY | O_APPEND));
        dup2(file.get(), STDOUT_FILENO);
        dup2(file.get(), STDERR_FILENO);
        body(parent);
      }) {}

void LoggedChild::await_log(const char* words) const {
  try {
    eventually(words, [&] { return log().find(words) != std::string::npos; });
  } catch (const std::runtime_error&) {
    client::fail("the log lacks \"{}\":\n{}", words, log());
  }
}

bool allow_descriptors(std::size_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = count;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

bool has_no_request(const client::Listener& listener) {
  try {
    listener.next(kMoment);
    return false;
  } catch (const client::CallError&) {
    throw;
  } catch (const std::runtime_error&) {
    return true;
  }
}

}  // namespace shared_key_test
