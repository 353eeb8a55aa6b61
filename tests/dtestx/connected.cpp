// Immediate data and atomics, on a reliable connection, from both sides at once.
#include <atomic>
#include <vector>

#include "tests/dtestx/extensions.hpp"
#include "tools/common/pattern.hpp"
#include "tools/common/program.hpp"

namespace dtestx {
namespace {

using client::say;

constexpr std::uint64_t kWrites = 8;
constexpr std::uint64_t kAdditions = 100;
// Every byte differs, so that a swapped byte order shows.
constexpr std::uint32_t kFirstImmediate = 0x11223344;
constexpr std::uint64_t kSwapped = 0x0102030405060708;
constexpr std::uint64_t kAddend = 0x00000001fffffff1;
constexpr int kQueueLength = 16;

// The words in the buffer for atomics.
enum Word : std::size_t { kSwapWord, kSumWord, kResultWord, kWordCount };
constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

class ConnectedTest {
 public:
  ConnectedTest(client::Meeting& meeting, const Settings& settings)
      : meeting_(meeting),
        adapter_(meeting.adapter()),
        settings_(settings),
        source_(adapter_, settings.size),
        sink_(adapter_, settings.size),
        words_(adapter_, kWordCount * kWordBytes,
               adapter_.supports(DAT_IB_ATTR_CMP_AND_SWAP) ||
                       adapter_.supports(DAT_IB_ATTR_FETCH_AND_ADD)
                   ? client::kAtomicAccess
                   : DAT_MEM_PRIV_ALL_FLAG),
        receives_(adapter_, kQueueLength),
        requests_(adapter_, kQueueLength),
        endpoint_(adapter_, receives_, requests_) {}

  void run() {
    peer_sink_ = meeting_.channel().exchange(sink_.remote());
    peer_words_ = meeting_.channel().exchange(words_.remote());
    for (std::uint64_t round = 0; round < kWrites; ++round) endpoint_.receive({}, round);
    meeting_.join(endpoint_);
    say("Connected! 1 endpoints");

    if (both_support(DAT_IB_ATTR_IMMED_DATA, "immediate data")) immediate_data();
    if (both_support(DAT_IB_ATTR_CMP_AND_SWAP, "CMP and SWAP")) compare_and_swap();
    if (both_support(DAT_IB_ATTR_FETCH_AND_ADD, "FETCH and ADD")) fetch_and_add();
    if (expected_.empty()) client::fail("{} has none of the extensions", adapter_.name());
    check_counters(adapter_, endpoint_, requests_, expected_, settings_.print_counters);
    meeting_.part(endpoint_);
  }

 private:
  bool both_support(const char* attribute, const char* name) {
    const bool here = adapter_.supports(attribute);
    const bool there = meeting_.channel().exchange(client::Words{here}).front();
    if (!here || !there) {
      say("Skipping {} as it is not supported by HW of {}", name,
          here ? "the peer" : adapter_.name());
    }
    return here && there;
  }

  void immediate_data() {
    for (std::uint32_t round = 0; round < kWrites; ++round) {
      if (meeting_.is_client()) write_immediate(round);
      receive_immediate(round);
      if (!meeting_.is_client()) write_immediate(round);
    }
    expected_.push_back({DCNT_EP_POST_WRITE_IMM, "writes with immediate data", kWrites});
    expected_.push_back({DCNT_EP_POST_WRITE_IMM_DATA, "their bytes", kWrites * settings_.size});
    say("immediate data: ok, {} writes of {} bytes each way", kWrites, settings_.size);
    say(" RDMA_WRITE_WITH_IMMEDIATE_DATA test - PASSED");
  }

  void write_immediate(std::uint32_t round) {
    const char* what = "a write with immediate data";
    client::Pattern{meeting_.is_client(), round}.fill(source_.bytes(0, settings_.size));
    endpoint_.write_immediate(source_.segment(0, settings_.size),
                              peer_sink_.segment(0, settings_.size), kFirstImmediate + round,
                              round);
    const DAT_EVENT event = requests_.complete(what);
    expect_extension(event, DAT_IB_RDMA_WRITE_IMMED, what);
    client::expect_transfer(event, what, round, settings_.size);
  }

  void receive_immediate(std::uint32_t round) {
    const char* what = "the peer's write with immediate data";
    const DAT_EVENT event = receives_.complete(what);
    expect_extension(event, DAT_IB_RDMA_WRITE_IMMED_DATA, what);
    client::expect_transfer(event, what, round, settings_.size);
    expect_value("immediate data", client::extension(event).val.immed.data,
                 kFirstImmediate + round);
    client::Pattern{!meeting_.is_client(), round}.verify(sink_.bytes(0, settings_.size), what);
  }

  void compare_and_swap() {
    const auto swap = [&](std::uint64_t compare, std::uint64_t replacement, std::uint64_t found) {
      endpoint_.compare_swap(result(), peer_word(kSwapWord), compare, replacement);
      await_result(DAT_IB_CMP_AND_SWAP, "a compare and swap", found);
    };
    swap(0, kSwapped, 0);
    swap(0, 1, kSwapped);  // No match, so no change.
    swap(kSwapped, ~kSwapped, kSwapped);
    meeting_.channel().barrier();
    expect_value("the word that the peer swapped", word(kSwapWord), ~kSwapped);
    expected_.push_back({DCNT_EP_POST_CMP_SWAP, "compare and swap", 3});
    say("compare and swap: ok");
    say(" CMP_SWAP test - PASSED");
  }

  void fetch_and_add() {
    for (std::uint64_t done = 0; done < kAdditions; ++done) {
      endpoint_.fetch_add(result(), peer_word(kSumWord), kAddend);
      await_result(DAT_IB_FETCH_AND_ADD, "a fetch and add", done * kAddend);
    }
    meeting_.channel().barrier();
    expect_value("the word that the peer added to", word(kSumWord), kAdditions * kAddend);
    expected_.push_back({DCNT_EP_POST_FETCH_ADD, "fetch and add", kAdditions});
    say("fetch and add: ok, {} each way", kAdditions);
    say(" FETCH_ADD test - PASSED");
  }

  void await_result(DAT_IB_EXT_TYPE type, const char* what, std::uint64_t wanted) {
    expect_extension(requests_.complete(what), type, what);
    expect_value(what, word(kResultWord), wanted);
  }

  void expect_value(const char* what, std::uint64_t actual, std::uint64_t wanted) const {
    if (actual != wanted)
      client::fail("corrupt data in {}: {:#x}, not {:#x}", what, actual, wanted);
    if (settings_.verbose) say("{}: {:#x}", what, actual);
  }

  std::uint64_t word(Word which) const {
    return std::atomic_ref(reinterpret_cast<std::uint64_t*>(words_.data())[which]).load();
  }
  DAT_LMR_TRIPLET result() const { return words_.segment(kResultWord * kWordBytes, kWordBytes); }
  DAT_RMR_TRIPLET peer_word(Word which) const {
    return peer_words_.segment(which * kWordBytes, kWordBytes);
  }

  client::Meeting& meeting_;
  const client::Adapter& adapter_;
  const Settings& settings_;
  client::Buffer source_;
  client::Buffer sink_;
  client::Buffer words_;
  client::EventQueue receives_;
  client::EventQueue requests_;
  client::Endpoint endpoint_;
  client::RemoteBuffer peer_sink_;
  client::RemoteBuffer peer_words_;
  std::vector<ExpectedCount> expected_;
};

}  // namespace

void test_connected(client::Meeting& meeting, const Settings& settings) {
  ConnectedTest(meeting, settings).run();
}

}  // namespace dtestx
