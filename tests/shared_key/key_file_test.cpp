// Key files as people save them, and slips that must not end in plain text.
#include <sys/stat.h>
#include <unistd.h>

#include "keys.hpp"
#include "tests/catch.hpp"
#include "tests/setting.hpp"

namespace shared_key_test {
namespace {

// What the libraries say when the IA does not open.
std::string refusal_of(const std::string& ia) {
  LoggedChild opener([&](const Line&) { client::open_ia(ia); });
  CHECK_FALSE(opener.succeeded());
  std::string log = opener.log();
  CHECK(log.find(kDigits.substr(8, 12)) == std::string::npos);
  return log;
}

void expect_words(const std::string& log, std::initializer_list<const char*> wanted) {
  INFO(log);
  for (const char* words : wanted) {
    INFO(words);
    CHECK(log.find(words) != std::string::npos);
  }
}

std::string refusal_of_file(const std::string& path) {
  const Setting key_file("DAPL_SOFT_KEY_FILE", path.c_str());
  return refusal_of("soft");
}

std::string entry_with(const std::string& settings) {
  return client::text(
      "keyed u2.0 nonthreadsafe default libdaplosoft.so.2 dapl.2.0 \"lo 0\" \"{}\"\n", settings);
}

std::string each_digit(const std::function<std::string(char digit, std::size_t place)>& spell) {
  std::string text;
  for (std::size_t place = 0; place < kDigits.size(); ++place) text += spell(kDigits[place], place);
  return text;
}

}  // namespace

TEST_CASE("every way to save a shared key gives the same one", "[files]") {
  const std::string saved = GENERATE(
      kDigits + "\n", kDigits + "\r\n", kDigits + "\r", "\ufeff" + kDigits + "\r\n", "0x" + kDigits,
      "\ufeff\n \t0X" + kDigits + " \n\n",
      each_digit([](char digit, auto) { return std::string(1, char(std::toupper(digit))); }),
      each_digit([](char digit, auto at) { return digit + std::string(at % 2 ? " " : ""); }),
      each_digit([](char digit, auto at) { return digit + std::string(at % 7 ? "" : "\r\n"); }),
      kDigits + std::string(65536 - 64, '\n'));
  CAPTURE(saved.substr(0, 200));
  Side server = open_side(kDigits);
  Side client = open_side(saved);
  CHECK_NOTHROW(connect(client, server));
}

TEST_CASE("a file that holds no shared key is refused, with its fault", "[files]") {
  const auto [saved, fault] = GENERATE(table<std::string, const char*>({
      {"", "has 0 hexadecimal digits"},
      {"\ufeff \r\n", "has 0 hexadecimal digits"},
      {"0x", "has 0 hexadecimal digits"},
      {kDigits.substr(1), "has 63 hexadecimal digits"},
      {"0x" + kDigits.substr(1), "has 63 hexadecimal digits"},
      {"key=" + kDigits, "line 1, column 1"},
      {"\ufeff\"" + kDigits + "\"", "line 1, column 1"},
      {kDigits + "\r\n\r\n # ours\r\n", "line 3, column 2"},
      {kDigits + "\u00a0", "line 1, column 65"},
      {kDigits + "\n0x" + kDigits, "line 2, column 2"},
      {"\xff\xfe" + each_digit([](char digit, auto) {
         return std::string{digit, '\0'};
       }),
       "UTF-16"},
      {kDigits + std::string(65537 - 64, '\n'), "limit of 65536 bytes"},
  }));
  const PrivateFile file(saved);
  expect_words(refusal_of_file(file.path()), {fault, file.path().c_str()});
}

TEST_CASE("a key file is for its owner alone", "[files]") {
  const PrivateFile file(kDigits);
  for (const mode_t mode : {0640, 0604, 0620, 0602}) {
    REQUIRE(chmod(file.path().c_str(), mode) == 0);
    expect_words(refusal_of_file(file.path()), {"open to other users", "chmod 600"});
  }
  REQUIRE(chmod(file.path().c_str(), 0400) == 0);
  const PrivateFile link;
  std::remove(link.path().c_str());
  REQUIRE(symlink(file.path().c_str(), link.path().c_str()) == 0);
  const Setting key_file("DAPL_SOFT_KEY_FILE", link.path().c_str());
  CHECK_NOTHROW(client::open_ia("soft"));
}

TEST_CASE("a path that names no ordinary file is refused at once", "[files]") {
  const PrivateFile file;
  const char* const path = file.path().c_str();
  std::remove(path);
  expect_words(refusal_of_file(path), {path, "No such file", "full path"});
  expect_words(refusal_of_file("~/no-such-key"), {"in place of ~"});
  expect_words(refusal_of_file("/dev/zero"), {"a pipe or a device"});
  REQUIRE(mkfifo(path, 0600) == 0);
  expect_words(refusal_of_file(path), {"a pipe or a device"});
  std::remove(path);
  REQUIRE(mkdir(path, 0700) == 0);
  expect_words(refusal_of_file(path), {"is a directory"});
}

TEST_CASE("a slip in the environment does not leave traffic unprotected", "[files]") {
  const PrivateFile file(kDigits);
  expect_words(refusal_of_file(""), {"does not set DAPL_SOFT_KEY_FILE"});
  for (const char* name : {"DAPL_SOFT_KEYFILE", "DAPL_KEY_FILE", "DAPL_SOFT_KEY",
                           "DAPL_SOFT_KEY_PATH", "DAT_SOFT_KEY_FILE", "dapl_soft_key_file",
                           "DAPL_SOFT_SHARED_KEY", "DAPL_SOFT_SHARED_KEY_FILE"}) {
    const Setting misspelt(name, file.path().c_str());
    expect_words(refusal_of("soft"), {name, "does not set DAPL_SOFT_KEY_FILE"});
  }
  const Setting unrelated("DATA_KEY_FILE", "/elsewhere");
  CHECK_NOTHROW(client::open_ia("soft"));
}

TEST_CASE("a shared key in place of its path stays out of the message", "[files]") {
  const std::string refusal = refusal_of_file(kDigits);
  expect_words(refusal, {"the shared key itself"});
  CHECK(refusal.find(kDigits) == std::string::npos);
}

TEST_CASE("a key file in a faulty line opens no unprotected IA", "[files]") {
  const PrivateFile file(kDigits);
  const auto [fields, words, opens] = GENERATE(table<std::string, const char*, bool>({
      {R"("lo 0" "soft_key_file=)", "DAT_SOFT_SHARED_KEY", true},
      {R"("lo soft_key_file=)", "move that to field 8", false},
      {R"(lo 0 "soft_key_file=)", "does not set DAPL_SOFT_KEY_FILE", false},
  }));
  const PrivateFile conf("soft u2.0 nonthreadsafe default libdaplosoft.so.2 dapl.2.0 " + fields +
                         file.path() + "\"\n");
  LoggedChild datinfo([&](const Line&) {
    run(client::text("DAT_OVERRIDE={} '{}' -v soft >&2", conf.path(), DATINFO));
  });
  CHECK(datinfo.succeeded() == opens);
  expect_words(datinfo.log(), {words});
}

// The registry reads dat.conf once, so these need a program of their own.
TEST_CASE("dat.conf may name the key file, and a slip there is refused", "[files]") {
  const PrivateFile file(kDigits);
  const auto datinfo_says = [](const std::string& settings, bool opens) {
    const PrivateFile conf(entry_with(settings));
    LoggedChild datinfo([&](const Line&) {
      run(client::text("DAT_OVERRIDE={} '{}' keyed", conf.path(), DATINFO));
    });
    CHECK(datinfo.succeeded() == opens);
    return datinfo.log();
  };
  datinfo_says("soft_key_file=" + file.path(), true);
  expect_words(datinfo_says("soft_key_file=/dev/null", false), {"a pipe or a device"});
  for (const char* slip : {"soft_key_file= ", "soft_key_file = ", "soft_key_file ",
                           "soft_key_file:", "key_file=", "soft_keyfile=", "soft-key-file="}) {
    CAPTURE(slip);
    expect_words(datinfo_says(slip + file.path(), false), {"does not set DAPL_SOFT_KEY_FILE"});
  }
}

}  // namespace shared_key_test
