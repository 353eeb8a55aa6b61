#include "dat/dat_conf.hpp"

#include <random>

#include "dat/file.hpp"
#include "tests/registry/helpers.hpp"

namespace {

const std::string kMiddle = " u2.0 nonthreadsafe default libx.so.2 dapl.2.0 ";
const std::string kGoodLine = "good" + kMiddle + "\"ib0 0\" \"\"";

dat::Entry only_entry(const std::string& content) {
  CAPTURE(content);
  const dat::Conf conf = dat::parse_conf(content, "f");
  REQUIRE(conf.problems.empty());
  REQUIRE(conf.entries.size() == 1);
  return conf.entries.front();
}

}  // namespace

TEST_CASE("the ways of saving one entry all give that entry") {
  for (const std::string& content : {
           kGoodLine,
           kGoodLine + "\n",
           kGoodLine + "\r\n\r\n",
           "# note\r" + kGoodLine + "\r",
           "\ufeff" + kGoodLine,
           " \t" + kGoodLine + "\t ",
           kGoodLine + "# a 19\" rack",
           "# \u201cnote\u201d \\\n" + kGoodLine,
           "good" + kMiddle + "\"ib0 0\"",
           std::string("\"good\"\tU2.0\tNonThreadSafe\tDEFAULT\tlibx.so.2\ta.b.2.0\t\"ib0 0\""),
       }) {
    CHECK(dat::format_entry(only_entry(content)) == kGoodLine);
  }
}

TEST_CASE("quotes keep spaces and hashes, and have two escapes") {
  const dat::Entry entry = only_entry(R"(a\b)" + kMiddle + R"("x #\"y\" \n" "z\\")");
  CHECK(entry.key.name == R"(a\b)");
  CHECK(entry.ia_params == R"(x #"y" \n)");
  CHECK(entry.platform_params == R"(z\)");
}

TEST_CASE("a malformed line is named with its cause, and costs only itself") {
  const std::pair<std::string, std::string> cases[] = {
      {"a" + kMiddle, "6 of an entry's 8 fields"},
      {"a" + kMiddle + "ib0 0 \"\"", "9 fields"},
      {"a" + kMiddle + "\"ib0 0", "quote is left open"},
      {"a" + kMiddle + "\"ib0 0\\\"", "quote is left open"},
      {"a" + kMiddle + "\u201cib0\u201d", "curly quote"},
      {"a\u00a0b" + kMiddle + "x", "non-ASCII space"},
      {"\"\"" + kMiddle + "x", "name must have 1 to 255 bytes"},
      {std::string(256, 'a') + kMiddle + "x", "name must have"},
      {"a 2.0 threadsafe default l d.2.0 x", "field 2 is \"2.0\""},
      {"a \"\" threadsafe default l d.2.0 x", "field 2"},
      {"a u2 threadsafe default l d.2.0 x", "field 2"},
      {"a u2.0.1 threadsafe default l d.2.0 x", "field 2"},
      {"a u4294967298.0 threadsafe default l d.2.0 x", "field 2"},
      {"a u2.0 thread-safe default l d.2.0 x",
       "field 3 is \"thread-safe\", not threadsafe or nonthreadsafe"},
      {"a u2.0 threadsafe dflt l d.2.0 x", "field 4"},
      {"a u2.0 threadsafe default \"\" d.2.0 x", "field 5"},
      {"a u2.0 threadsafe default l 2.0 x", "field 6"},
      {"a u2.0 threadsafe default l d.2.x x", "field 6"},
  };
  for (const auto& [line, cause] : cases) {
    const dat::Conf conf = dat::parse_conf(
        std::string(kGoodLine).append("\r\n\n").append(line).append("\n").append(kGoodLine), "f");
    CAPTURE(line);
    REQUIRE(conf.problems.size() == 1);
    CHECK(conf.problems[0].origin == "f:3");
    CHECK(has(conf.problems[0].cause, cause));
    REQUIRE(conf.entries.size() == 2);
    CHECK(conf.entries[1].origin == "f:4");
  }
}

TEST_CASE("what is not a dat.conf is refused quickly, with the reason") {
  const auto cause = [](const dat::Conf& conf) { return conf.problems.back().cause; };
  CHECK(has(cause(dat::read_conf("/dev/zero")), "larger than the limit of 1048576 bytes"));
  CHECK(has(cause(dat::read_conf("/")), "Is a directory"));
  CHECK(has(cause(dat::read_conf("absent.conf")), "No such file"));
  CHECK(has(cause(dat::parse_conf({"\xff\xfeg\0o\0", 6}, "f")), "UTF-16"));
  std::string prose;
  for (int line = 0; line < 10000; ++line) prose += "word\n";
  CHECK(dat::parse_conf(prose, "f").problems.size() == dat::kMaxProblems + 1);
}

TEST_CASE("any entry survives being written and read back") {
  std::mt19937 random(1);
  const auto word = [&] {
    const char* pieces[] = {"a", " ", "\t", "#", "\"", "\\", "\u201c", "\u00a0", "'"};
    std::string text;
    for (auto length = 1 + random() % 6; length > 0; --length)
      text += pieces[random() % std::size(pieces)];
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const dat::Entry written{{word()}, word(), word(), word(), ""};
    const dat::Entry read = only_entry(dat::format_entry(written));
    REQUIRE(read.key.name == written.key.name);
    REQUIRE(read.library == written.library);
    REQUIRE(read.ia_params == written.ia_params);
    REQUIRE(read.platform_params == written.platform_params);
  }
}

TEST_CASE("the sample is well formed, and has the line that cloud boot scripts rewrite") {
  const std::string sample = dat::read_file("../../dat.conf.sample", 1 << 20).value_or("");
  CHECK(dat::parse_conf(sample, "sample").problems.empty());
  CHECK(sample.find("\nofa-v2-ib0 u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "
                    "\"ib0 0\" \"\"\n") != std::string::npos);
}
