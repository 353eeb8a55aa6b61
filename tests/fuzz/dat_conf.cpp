// Any bytes as a dat.conf. Every entry that is accepted must survive being written and read again.
#include "dat/dat_conf.hpp"

#include <cstdlib>
#include <tuple>

namespace {

auto meaning_of(const dat::Entry& entry) {
  return std::tie(entry.key, entry.library, entry.ia_params, entry.platform_params, entry.kernel,
                  entry.is_default);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const dat::Conf conf = dat::parse_conf({data, size}, "dat.conf");
  if (conf.problems.size() > dat::kMaxProblems + 1) std::abort();
  for (const dat::Entry& entry : conf.entries) {
    const dat::Conf again = dat::parse_conf(dat::format_entry(entry), "again");
    if (again.entries.size() != 1 || meaning_of(again.entries[0]) != meaning_of(entry))
      std::abort();
  }
  return 0;
}
