// datperf's command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/datperf/job.hpp"

namespace datperf {

enum class Share { Nothing, Ia, Evd };
inline constexpr std::array<std::string_view, 3> kShareNames = {"nothing", "ia", "evd"};

struct Threading {
  std::uint64_t count = 0;  // 0: a client and a server, in place of threads
  Share share = Share::Ia;
  std::uint64_t stream_size = 0;  // of the writes of one more thread; 0: there is none
};

struct Options {
  std::string adapter;
  std::string host;  // empty for the server
  bool local = false;
  DAT_CONN_QUAL qualifier = 45300;
  std::vector<unsigned> cpus;  // this side's; with `local`, then the server's; or each thread's

  std::vector<Test> tests;
  std::vector<Operation> operations;  // empty: all that the IA has
  std::vector<std::uint64_t> sizes;
  Shape shape;
  Threading threading;
  std::uint64_t signal_every = 0;
  std::uint64_t iterations = 0;  // 0: as many as take `seconds`
  double seconds = 0.5;
  std::string csv_path;
};

// Returns nothing once it has printed the help.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace datperf
