#include "tests/dapltest/suite.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>

#include "tests/dapltest/dispatch.hpp"
#include "tests/dapltest/script.hpp"
#include "tools/common/program.hpp"

namespace dapltest {
namespace {

// These also bound what YAML's aliases can multiply.
constexpr std::size_t kMostEntries = 1000;
constexpr std::size_t kLongestList = 100;
constexpr std::size_t kLongestText = 4096;

// Runs `read`, and gives a usage error from it the place of `node`.
template <typename Read>
auto at(const YAML::Node& node, Read read) {
  try {
    return read();
  } catch (const client::UsageError& error) {
    throw YAML::Exception(node.Mark(), error.what());
  }
}

[[noreturn]] void mistake(const YAML::Node& node, const std::string& cause) {
  throw YAML::Exception(node.Mark(), cause);
}

void check_keys(const YAML::Node& map, const char* what, const Arguments& known,
                const Arguments& required) {
  if (!map.IsMap()) {
    mistake(map, client::text("{} must be a map, with \"{}:\"", what, required.front()));
  }
  Arguments seen;
  for (const auto& pair : map) {
    const std::string& key = pair.first.Scalar();
    at(pair.first, [&] { client::require_one_of(key, "key", known); });
    if (std::count(seen.begin(), seen.end(), key)) mistake(pair.first, key + " is given twice");
    if (pair.second.IsNull()) mistake(pair.first, key + " has no value");
    seen.push_back(key);
  }
  for (const std::string& key : required) {
    if (!map[key]) mistake(map, client::text("{} needs \"{}:\"", what, key));
  }
}

const std::string& text_of(const YAML::Node& node, const char* what) {
  if (!node.IsScalar() || node.Scalar().empty() || node.Scalar().size() > kLongestText) {
    mistake(node, client::text("{} must be text of 1 to {} characters", what, kLongestText));
  }
  return node.Scalar();
}

std::string name_of(const YAML::Node& node) {
  const std::string& name = text_of(node, "name");
  if (name != client::printable(name)) mistake(node, "a name must be one line");
  return name;
}

// One item may stand for a list of one.
std::vector<YAML::Node> items_of(const YAML::Node& node, const char* what, std::size_t most) {
  if (!node.IsSequence()) return {node};
  if (node.size() == 0 || node.size() > most) {
    mistake(node, client::text("{} must list 1 to {} items", what, most));
  }
  return {node.begin(), node.end()};
}

Command read_command(const YAML::Node& node) {
  const Arguments words = split_words(text_of(node, "a command"));
  const bool has_test = std::any_of(words.begin(), words.end(),
                                    [](const std::string& word) { return word.starts_with("-T"); });
  if (!has_test) mistake(node, "a command needs -T and a test: T, P, L or F");
  Command command = at(node, [&] { return parse_command(words); });
  if (!is_client_test(command)) mistake(node, "a suite runs only the tests T, P, L and F");
  if (!command.adapter_name.empty() || !command.server.empty() || command.port) {
    mistake(node, "-D, -s and -n belong on the command line that runs the suite");
  }
  return command;
}

std::size_t read_member(const YAML::Node& node, const std::vector<SuiteEntry>& earlier) {
  const std::string& name = text_of(node, "an included test");
  for (std::size_t index = 0; index < earlier.size(); ++index) {
    if (earlier[index].name != name) continue;
    if (earlier[index].commands.empty()) mistake(node, name + " includes other tests itself");
    return index;
  }
  mistake(node, client::text("no test above is named \"{}\"", client::printable(name)));
}

SuiteEntry read_entry(const YAML::Node& node, const std::vector<SuiteEntry>& earlier) {
  check_keys(node, "a test", {"name", "run", "include", "loops"}, {"name"});
  SuiteEntry entry;
  entry.name = name_of(node["name"]);
  for (const SuiteEntry& other : earlier) {
    if (other.name == entry.name) mistake(node["name"], "two tests are named " + entry.name);
  }
  if (const YAML::Node loops = node["loops"]) {
    entry.loops = at(
        loops, [&] { return client::parse_number(loops.Scalar(), "loops", 1, kMostIterations); });
  }
  if (node["run"].IsDefined() == node["include"].IsDefined()) {
    mistake(node, "a test needs either \"run:\" or \"include:\"");
  }
  if (node["run"]) {
    for (const YAML::Node& item : items_of(node["run"], "run", kLongestList)) {
      entry.commands.push_back(read_command(item));
    }
  } else {
    for (const YAML::Node& item : items_of(node["include"], "include", kMostEntries)) {
      entry.members.push_back(read_member(item, earlier));
    }
  }
  return entry;
}

Suite read_suite(const YAML::Node& root, const std::string& path) {
  check_keys(root, "a suite", {"version", "name", "tests"}, {"version", "tests"});
  if (root["version"].Scalar() != "1") mistake(root["version"], "version must be 1");
  Suite suite;
  suite.name = root["name"] ? name_of(root["name"]) : std::filesystem::path(path).stem().string();
  for (const YAML::Node& item : items_of(root["tests"], "tests", kMostEntries)) {
    suite.entries.push_back(read_entry(item, suite.entries));
  }
  return suite;
}

}  // namespace

Suite load_suite(const std::string& path) {
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(read_small_file(path));
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) mistake(documents[1], "a file holds one suite");
    return read_suite(documents.empty() ? YAML::Node() : documents.front(), path);
  } catch (const YAML::ParserException& error) {
    client::refuse("{}:{}: not YAML ({}); use plain spaces to indent and after ':'", path,
                   error.mark.line + 1, error.msg);
  } catch (const YAML::Exception& error) {
    client::refuse("{}:{}: {}", path, std::max(error.mark.line, 0) + 1, error.msg);
  }
}

}  // namespace dapltest
