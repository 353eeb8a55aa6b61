#include "tests/dapltest/command.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "tests/dapltest/function.hpp"
#include "tests/dapltest/limit.hpp"
#include "tests/dapltest/operations.hpp"
#include "tools/common/program.hpp"

namespace dapltest {
namespace {

using client::parse_name;
using client::parse_number;
using client::refuse;

constexpr std::size_t kMostThreads = 256;
constexpr std::size_t kMostEndpoints = 4096;
constexpr std::uint64_t kMostBufferBytes = std::uint64_t{8} << 30;
constexpr std::size_t kMostObjects = 100'000'000;

// A test's options beyond kCommonOptions, as getopt spells them. getopt itself keeps global state,
// and the server reads requests in many threads.
constexpr std::string_view kCommonOptions = "T:D:n:dR:";
std::string_view options_of(Test test) {
  switch (test) {
    case Test::Server: return "p:";
    case Test::Quit: return "s:";
    case Test::Transaction: return "s:t:w:i:QVPr";
    case Test::Performance: return "s:m:i:p:";
    case Test::Limit: return "m:w:";
    case Test::Function: return "s:f:i:t:v:";
    case Test::Regression: return "s:y:j:l:i:";
  }
  return {};
}

Test parse_test(std::string_view word) {
  if (word.size() != 1 || std::string_view("SQTPLFR").find(word[0]) == std::string_view::npos) {
    refuse("-T must be S, Q, T, P, L, F or R, not \"{}\"", client::printable(word));
  }
  return static_cast<Test>(word[0]);
}

// It decides what the other letters mean.
Test find_test(const Arguments& arguments) {
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!word->starts_with("-T")) continue;
    if (word->size() > 2) return parse_test(word->substr(2));
    if (++word == arguments.end()) refuse("-T needs a value");
    return parse_test(*word);
  }
  return Test::Server;
}

struct Quality {
  std::string_view name;
  DAT_QOS value;
};
constexpr std::array<Quality, 5> kQualities{{{"BE", DAT_QOS_BEST_EFFORT},
                                             {"HT", DAT_QOS_HIGH_THROUGHPUT},
                                             {"LL", DAT_QOS_LOW_LATENCY},
                                             {"EC", DAT_QOS_ECONOMY},
                                             {"PM", DAT_QOS_PREMIUM}}};

DAT_QOS parse_quality(std::string_view word) {
  for (const Quality& quality : kQualities) {
    if (quality.name == word) return quality.value;
  }
  refuse("-R must be BE, HT, LL, EC or PM, not \"{}\"", client::printable(word));
}

void set_option(Command& command, char letter, const std::string& value) {
  const std::string name{'-', letter};
  const auto number = [&](std::uint64_t least, std::uint64_t most) {
    return parse_number(value, name, least, most);
  };
  switch (letter) {
    case 'T':
      if (parse_test(value) != command.test) refuse("-T is given twice");
      break;
    case 'D': command.adapter_name = parse_name(value, name); break;
    case 'n': command.port = number(1, UINT16_MAX); break;
    case 'd': ++command.debug; break;
    case 'R': command.qos = parse_quality(value); break;
    case 's': command.server = parse_name(value, name); break;
    case 't': command.threads = number(1, kMostThreads); break;
    case 'v':
    case 'w': command.width = number(1, kMostEndpoints); break;
    case 'i': command.iterations = number(1, kMostIterations); break;
    case 'Q': command.use_cno = true; break;
    case 'V': command.validate = true; break;
    case 'P': command.poll = true; break;
    case 'r': command.use_rsp = true; break;
    case 'f': command.feature = parse_name(value, name); break;
    case 'y': command.suite_file = parse_name(value, name); break;
    case 'j': command.junit_file = parse_name(value, name); break;
    case 'l': command.loops = number(1, kMostIterations); break;
    case 'p':
      if (command.test == Test::Server) return set_option(command, 'n', value);
      command.pipeline = number(0, kMostIterations);
      break;
    case 'm':
      if (command.test == Test::Limit) {
        command.most_objects = number(1, kMostObjects);
      } else if (value == "b" || value == "p") {
        command.poll = value == "p";
      } else {
        refuse("-m must be b (block) or p (poll), not \"{}\"", client::printable(value));
      }
      break;
  }
}

// Applies the options, and returns the other words.
Arguments take_options(Command& command, const Arguments& arguments) {
  const std::string known = std::string(kCommonOptions).append(options_of(command.test));
  Arguments others;
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    const std::string& word = *next;
    if (word.size() < 2 || word[0] != '-' || (word == "-f" && command.test == Test::Transaction)) {
      others.push_back(word);
      continue;
    }
    for (std::size_t at = 1; at < word.size(); ++at) {
      const char letter = word[at];
      const std::size_t found = letter == ':' ? std::string::npos : known.find(letter);
      if (found == std::string::npos) {
        refuse("-T {} has no option {}", static_cast<char>(command.test),
               client::printable(letter == '-' ? word : std::string{'-', letter}));
      }
      if (known[found + 1] != ':') {
        set_option(command, letter, {});
        continue;
      }
      const bool attached = at + 1 < word.size();
      if (!attached && ++next == arguments.end()) refuse("-{} needs a value", letter);
      set_option(command, letter, attached ? word.substr(at + 1) : *next);
      break;
    }
  }
  return others;
}

void check_size(const Command& command) {
  const std::size_t endpoints = command.threads * command.width;
  if (endpoints > kMostEndpoints) {
    refuse("{} threads make {} endpoints; the limit is {}", command.threads, endpoints,
           kMostEndpoints);
  }
  std::uint64_t bytes = 0;
  for (const Operation& operation : command.operations) bytes += endpoints * operation.bytes();
  if (bytes > kMostBufferBytes) {
    refuse("the test needs {} bytes of buffers; the limit is {}", bytes, kMostBufferBytes);
  }
}

}  // namespace

Command parse_command(const Arguments& arguments) {
  Command command;
  command.test = find_test(arguments);
  if (command.test == Test::Function) command.iterations = 1;
  if (command.test == Test::Regression) command.iterations = kMostIterations;
  const Arguments others = take_options(command, arguments);
  if (command.poll && command.use_cno) refuse("-P polls and -Q waits on a CNO; choose one");

  switch (command.test) {
    case Test::Transaction: command.operations = parse_transaction(others, command.validate); break;
    case Test::Performance: command.operations = {parse_timed_operation(others)}; break;
    case Test::Limit: check_limit_names(command.selection = others); break;
    case Test::Function: check_function_names(command.feature, command.selection = others); break;
    case Test::Regression: command.selection = others; break;
    case Test::Server:
    case Test::Quit:
      if (!others.empty()) refuse("unexpected \"{}\"", client::printable(others.front()));
  }
  check_size(command);
  return command;
}

std::string request_for(const Command& command) {
  const auto quality = std::find_if(kQualities.begin(), kQualities.end(),
                                    [&](const Quality& q) { return q.value == command.qos; });
  std::string line = client::text("-T {} -R {} -i {}", static_cast<char>(command.test),
                                  quality->name, command.iterations);
  if (command.test == Test::Transaction) {
    line += client::text(" -t {} -w {}", command.threads, command.width);
    if (command.validate) line += " -V";
    if (command.poll) line += " -P";
    if (command.use_cno) line += " -Q";
    if (command.use_rsp) line += " -r";
  }
  for (const Operation& operation : command.operations) line += ' ' + operation.describe();
  return line;
}

}  // namespace dapltest
