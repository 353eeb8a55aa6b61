// Any bytes as an entry's last field. What is accepted must lie within what the setting allows.
#include "support/settings.hpp"

#include <cstdlib>
#include <stdexcept>

#include "support/log.hpp"

namespace {

using declared_settings::kKnown;
using declared_settings::kReaders;

// One that reads the setting at `index`; past the table's end, any.
const declared_settings::Reader& reader_for(std::size_t index) {
  for (const declared_settings::Reader& reader : kReaders) {
    if (index < kKnown.size() && reader.reads(kKnown[index].name)) return reader;
  }
  return kReaders[index % std::size(kReaders)];
}

void check(const support::Settings& settings, std::size_t index) {
  support::SettingName name("DAT_OVERRIDE");
  name.index = index;
  if (!settings.is_set(name)) return;
  const declared_settings::Allowed& allowed = kKnown[index].allowed;
  if (allowed.is_range()) {
    if (settings.number(name) < allowed.least || settings.number(name) > allowed.most) std::abort();
  } else if (!allowed.choices.empty()) {
    const std::string choices = support::text("|{}|", allowed.choices);
    if (choices.find(support::text("|{}|", settings.text(name))) == std::string::npos) std::abort();
  }
}

}  // namespace

// The first byte chooses a setting's name to begin with, which a fuzzer would take long to spell.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0) return 0;
  support::configure_log("fuzz", ~0U, 0);  // warnings are formatted, and go nowhere
  const std::size_t first = static_cast<unsigned char>(data[0]) % (2 * kKnown.size());
  std::string field(first < kKnown.size() ? kKnown[first].name : "");
  field.append(data + 1, size - 1);
  try {
    const support::Settings settings(reader_for(first), field, "dat.conf:1");
    for (std::size_t index = 0; index < kKnown.size(); ++index) check(settings, index);
  } catch (const std::invalid_argument&) {
    // A bad value is refused.
  }
  return 0;
}
