#include "dat/dat_conf.hpp"

#include <dat2/udat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <stdexcept>

#include "dat/file.hpp"
#include "support/log.hpp"
#include "support/spelling.hpp"

namespace dat {
namespace {

using support::text;

constexpr const char* kSearchPath[] = {"/etc/dat.conf", "/etc/rdma/dat.conf",
                                       "/usr/local/etc/dat.conf"};
constexpr const char* kDat1Path = "/etc/rdma/compat-dapl/dat.conf";
constexpr std::string_view kByteOrderMark = "\ufeff";

struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

// What word processors and web pages put in place of quotes and spaces.
void refuse_lookalike(std::string_view rest) {
  for (const std::string_view quote : {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019"}) {
    if (rest.starts_with(quote)) throw Malformed("a curly quote; retype it as \"");
  }
  for (const std::string_view space : {"\u00a0", "\u202f", "\u3000", "\u200b", "\ufeff"}) {
    if (rest.starts_with(space)) {
      throw Malformed("a non-ASCII space or invisible character; retype the line");
    }
  }
}

// Moves the text up to the closing quote from `rest` to `field`.
void take_quoted(std::string_view& rest, std::string& field) {
  while (!rest.starts_with('"')) {
    if (rest.empty()) throw Malformed("a quote is left open; an entry is one line");
    if (rest.starts_with("\\\\") || rest.starts_with("\\\"")) rest.remove_prefix(1);
    field += rest.front();
    rest.remove_prefix(1);
  }
  rest.remove_prefix(1);
}

std::vector<std::string> split_fields(std::string_view rest) {
  std::vector<std::string> fields;
  bool in_field = false;
  while (!rest.empty() && !rest.starts_with('#')) {
    refuse_lookalike(rest);
    const char next = rest.front();
    rest.remove_prefix(1);
    const bool blank = next == ' ' || next == '\t';
    if (!blank && !in_field) fields.emplace_back();
    in_field = !blank;
    if (next == '"') {
      take_quoted(rest, fields.back());
    } else if (!blank) {
      fields.back() += next;
    }
  }
  return fields;
}

// Keeps a runaway field from filling the screen.
std::string excerpt(std::string_view field) {
  constexpr std::size_t kShown = 60;
  return text("\"{}{}\"", field.substr(0, kShown), field.size() > kShown ? "..." : "");
}

bool parse_digits(std::string_view digits, std::uint32_t& number) {
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

bool parse_version(std::string_view version, Key& key) {
  const std::size_t dot = version.find('.');
  return dot != std::string_view::npos && parse_digits(version.substr(0, dot), key.major) &&
         parse_digits(version.substr(dot + 1), key.minor);
}

void parse_api(std::string_view field, Entry& entry) {
  const std::string api = support::upper_case(field);
  entry.kernel = api.starts_with('K');
  if (!(entry.kernel || api.starts_with('U')) || !parse_version(field.substr(1), entry.key)) {
    throw Malformed(text("field 2 is {}, not an API version such as u2.0", excerpt(field)));
  }
}

// True for `keyword`, false for its "non" form.
bool parse_keyword(std::string_view field, int number, std::string_view keyword) {
  const std::string given = support::upper_case(field);
  const std::string positive = support::upper_case(keyword);
  if (given == positive || given == "NON" + positive) return given == positive;
  throw Malformed(text("field {0} is {1}, not {2} or non{2}", number, excerpt(field), keyword));
}

void check_provider_version(std::string_view field) {
  const std::size_t id_size = field.substr(0, field.rfind('.')).rfind('.');
  Key unused;
  if (id_size == 0 || id_size == std::string_view::npos ||
      !parse_version(field.substr(id_size + 1), unused)) {
    throw Malformed(text("field 6 is {}, not a provider version such as dapl.2.0", excerpt(field)));
  }
}

Entry parse_entry(std::vector<std::string> fields) {
  if (fields.size() < 7) {
    throw Malformed(text("{} of an entry's 8 fields; an entry is one line", fields.size()));
  }
  if (fields.size() > 8) {
    throw Malformed(text("{} fields where an entry has 8; quote any that holds a space, as in {}",
                         fields.size(), "\"ib0 0\""));
  }
  fields.resize(8);
  if (fields[0].empty() || fields[0].size() >= DAT_NAME_MAX_LENGTH) {
    throw Malformed(text("the name must have 1 to {} bytes", DAT_NAME_MAX_LENGTH - 1));
  }
  Entry entry;
  entry.key.name = std::move(fields[0]);
  parse_api(fields[1], entry);
  entry.key.thread_safe = parse_keyword(fields[2], 3, "threadsafe");
  entry.is_default = parse_keyword(fields[3], 4, "default");
  if (fields[4].empty()) throw Malformed("field 5 names no library");
  entry.library = std::move(fields[4]);
  check_provider_version(fields[5]);
  entry.ia_params = std::move(fields[6]);
  entry.platform_params = std::move(fields[7]);
  return entry;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  if (rest.starts_with('\r')) rest.remove_prefix(1);
  if (rest.starts_with('\n')) rest.remove_prefix(1);
  return line;
}

Conf refused(const std::string& path, std::string cause) {
  return {path, {}, {{path, std::move(cause)}}};
}

Conf unreadable(const std::string& path, int error) {
  if (error == EFBIG) return refused(path, text("larger than the limit of {} bytes", kMaxConfSize));
  return refused(path, text("cannot read this dat.conf: {}", support::errno_text(error)));
}

// A container runtime makes a folder of a file that it is told to mount and cannot find.
std::optional<Conf> read_if_there(const std::string& path) {
  if (const auto content = read_file(path, kMaxConfSize)) return parse_conf(*content, path);
  if (errno == ENOENT || errno == ENOTDIR || errno == EISDIR) return std::nullopt;
  return unreadable(path, errno);
}

std::string quoted(std::string_view field) {
  std::string result = "\"";
  for (const char character : field) {
    if (character == '"' || character == '\\') result += '\\';
    result += character;
  }
  return result + '"';
}

std::string quoted_if_needed(std::string_view field) {
  const bool plain = std::all_of(field.begin(), field.end(), [](unsigned char character) {
    return character > '#' && character < 0x7f;
  });
  return plain ? std::string(field) : quoted(field);
}

}  // namespace

Conf parse_conf(std::string_view content, const std::string& path) {
  if (content.find('\0') != std::string_view::npos) {
    return refused(path, "not plain text (UTF-16, perhaps); save it as UTF-8");
  }
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());

  Conf conf{path, {}, {}};
  for (std::size_t number = 1; !content.empty(); ++number) {
    const std::string_view line = take_line(content);
    try {
      std::vector<std::string> fields = split_fields(line);
      if (fields.empty()) continue;
      conf.entries.push_back(parse_entry(std::move(fields)));
      conf.entries.back().origin = text("{}:{}", path, number);
    } catch (const Malformed& malformed) {
      conf.problems.push_back({text("{}:{}", path, number), malformed.what()});
      if (strcasestr(std::string(line).c_str(), "soft_key_file") != nullptr) {
        conf.dropped_key_file = conf.problems.back().origin;
      }
      if (conf.problems.size() == kMaxProblems) {
        conf.problems.push_back({path, text("{} malformed lines; not reading on", kMaxProblems)});
        break;
      }
    }
  }
  return conf;
}

Conf read_conf(std::string_view override_path) {
  if (!override_path.empty()) {
    const std::string path(override_path);
    const auto content = read_file(path, kMaxConfSize);
    Conf conf = content ? parse_conf(*content, path) : unreadable(path, errno);
    conf.overridden = true;
    return conf;
  }
  for (const char* path : kSearchPath) {
    if (std::optional<Conf> conf = read_if_there(path)) return std::move(*conf);
  }
  return {};
}

Conf add_dat1_conf(const Conf& conf) {
  Conf both = (conf.overridden ? std::nullopt : read_if_there(kDat1Path))
                  .value_or(Conf{conf.path, {}, {}, conf.overridden});
  both.entries.insert(both.entries.end(), conf.entries.begin(), conf.entries.end());
  if (both.dropped_key_file.empty()) both.dropped_key_file = conf.dropped_key_file;
  return both;
}

std::string format_api(const Key& key, bool kernel) {
  return text("{}{}.{} {}threadsafe", kernel ? 'k' : 'u', key.major, key.minor,
              key.thread_safe ? "" : "non");
}

std::string format_entry(const Entry& entry) {
  return text("{} {} {}default {} dapl.2.0 {} {}", quoted_if_needed(entry.key.name),
              format_api(entry.key, entry.kernel), entry.is_default ? "" : "non",
              quoted_if_needed(entry.library), quoted(entry.ia_params),
              quoted(entry.platform_params));
}

}  // namespace dat
