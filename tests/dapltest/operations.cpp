#include "tests/dapltest/operations.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "tools/common/program.hpp"

namespace dapltest {
namespace {

constexpr std::size_t kMostOperations = 100;
constexpr std::size_t kMostSegments = 256;
constexpr std::size_t kLargestTransfer = 1 << 30;
constexpr std::array<std::string_view, 3> kTransferNames{"SR", "RR", "RW"};

// Each of these takes what it reads from the front of `rest`.
using Unread = std::span<const std::string>;

const std::string& take_word(Unread& rest) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  return word;
}

std::optional<Side> take_side(Unread& rest) {
  if (rest.empty() || (rest.front() != "client" && rest.front() != "server")) return std::nullopt;
  return take_word(rest) == "client" ? Side::Client : Side::Server;
}

bool number_follows(const Unread& rest) {
  return !rest.empty() && std::isdigit(static_cast<unsigned char>(rest.front()[0]));
}

Operation take_operation(Unread& rest, Side initiator) {
  Operation operation{.initiator = initiator};
  if (rest.empty()) client::refuse("SR, RR or RW is missing at the end");
  const std::string& name = take_word(rest);
  const auto found = std::find(kTransferNames.begin(), kTransferNames.end(), name);
  if (found == kTransferNames.end()) {
    client::refuse("expected SR, RR or RW, not \"{}\"", client::printable(name));
  }
  operation.transfer = static_cast<Transfer>(found - kTransferNames.begin());
  if (number_follows(rest)) {
    operation.segment_size =
        client::parse_number(take_word(rest), "the segment size", 0, kLargestTransfer);
  }
  if (number_follows(rest)) {
    operation.segments =
        client::parse_number(take_word(rest), "the number of segments", 1, kMostSegments);
  }
  if (operation.bytes() > kLargestTransfer) {
    client::refuse("\"{}\" is more than {} bytes", operation.describe(), kLargestTransfer);
  }
  if (!rest.empty() && rest.front() == "-f") {
    take_word(rest);
    if (operation.transfer != Transfer::Send) client::refuse("-f is for SR, not for {}", name);
    operation.reap_late = true;
  }
  return operation;
}

void check_late_pairs(const std::vector<Operation>& operations) {
  const Operation* unpaired = nullptr;
  for (const Operation& operation : operations) {
    if (!operation.reap_late) continue;
    if (unpaired && unpaired->initiator == operation.initiator) break;
    unpaired = unpaired ? nullptr : &operation;
  }
  if (unpaired) {
    client::refuse("\"{}\" needs an SR with -f from the other side after it", unpaired->describe());
  }
}

}  // namespace

std::string Operation::describe() const {
  return client::text("{} {} {} {}{}", initiator == Side::Client ? "client" : "server",
                      kTransferNames[static_cast<std::size_t>(transfer)], segment_size, segments,
                      reap_late ? " -f" : "");
}

std::vector<Operation> parse_transaction(const Arguments& words, bool validate) {
  std::vector<Operation> operations;
  for (Unread rest(words); !rest.empty();) {
    const std::optional<Side> initiator = take_side(rest);
    if (!initiator) {
      client::refuse("expected client or server, not \"{}\"", client::printable(rest.front()));
    }
    if (operations.size() == kMostOperations) {
      client::refuse("a transaction has at most {} operations", kMostOperations);
    }
    operations.push_back(take_operation(rest, *initiator));
  }
  if (operations.empty()) client::refuse("-T T needs operations, such as: client SR server SR");
  check_late_pairs(operations);

  const auto sends = [&](Side side) {
    return std::any_of(operations.begin(), operations.end(), [&](const Operation& operation) {
      return operation.initiator == side && operation.transfer == Transfer::Send;
    });
  };
  if (!validate && !(sends(Side::Client) && sends(Side::Server))) {
    client::refuse("a transaction needs an SR from each side to keep them in step, or -V");
  }
  return operations;
}

Operation parse_timed_operation(const Arguments& words) {
  Unread rest(words);
  const Operation operation = take_operation(rest, take_side(rest).value_or(Side::Client));
  if (operation.initiator != Side::Client || operation.transfer == Transfer::Send) {
    client::refuse("-T P times the client's RR or RW, not \"{}\"", operation.describe());
  }
  if (!rest.empty()) client::refuse("unexpected \"{}\"", client::printable(rest.front()));
  return operation;
}

}  // namespace dapltest
