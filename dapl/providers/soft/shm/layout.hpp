// What two devices on one host share. All of it starts zeroed, and whatever the peer writes is
// checked before use: it can write any of it, at any time.
#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "dapl/providers/soft/link.hpp"
#include "dapl/providers/soft/mapping.hpp"
#include "dapl/providers/soft/shm/ready_bits.hpp"

namespace dapl::soft::shm {

// Part of the socket's name, so devices that differ in it meet over TCP.
inline constexpr unsigned kLayoutVersion = 6;

using Counter = std::atomic<std::uint32_t>;

// Words with different writers lie this far apart, because CPUs fetch cache lines in pairs.
inline constexpr std::size_t kApart = 128;

enum Role : std::uint8_t { kClient, kServer };
inline Role opposite(Role role) { return role == kClient ? kServer : kClient; }

// One connection

enum class SlotKind : std::uint8_t {
  Nothing,  // only asks for a notification
  Send,
  SendWithInvalidate,
  Pull,       // a part of a send, to be copied from the sender's memory
  PullWrite,  // the same of a write, whose Sink is in Slot::data
  Write,
  WriteWithImmediate,
  Read,
  FetchAdd,
  CompareSwap,
};

// Bits of Slot::type, above the kind.
inline constexpr std::uint8_t kKindMask = 0x0f;
inline constexpr std::uint8_t kNotify = 0x10;    // the requester waits for this to be consumed
inline constexpr std::uint8_t kCredited = 0x20;  // the send is complete already
inline constexpr std::uint8_t kWakes = 0x40;     // solicited
inline constexpr std::uint8_t kInRun = 0x40;     // in a Write: many more are outstanding
inline constexpr std::uint8_t kOffer = 0x80;     // for whoever counts it in Side::offers_taken

inline constexpr std::uint32_t kSlots = 128;
inline constexpr std::uint32_t kInlineSize = 32;
inline constexpr std::uint32_t kStreamSize = 256 * 1024;
inline constexpr std::uint32_t kFragmentSize = 16 * 1024;

// A request, or one fragment of it.
struct alignas(64) Slot {
  std::uint8_t stamp;  // stamp_of(position); stored last
  std::uint8_t type;
  std::uint16_t size;     // bytes in `data` or, above kInlineSize, next in the payload stream
  std::uint32_t credits;  // as Side::credits, for the other direction
  std::uint32_t length;   // of the whole request
  std::uint32_t offset;   // of this fragment in it
  std::uint32_t key;
  std::uint32_t immediate;                  // pulls: the size of the part; Write: Side::consumed
  std::uint64_t address;                    // of the whole request; pulls: of the part
  std::array<std::byte, kInlineSize> data;  // atomics: the operand, then the swap value
};
static_assert(sizeof(Slot) == 64);

struct Sink {
  std::uint64_t address;
  std::uint32_t key;
};

inline SlotKind kind_of(const Slot& slot) { return static_cast<SlotKind>(slot.type & kKindMask); }

inline std::uint8_t stamp_of(std::uint32_t position) {
  return static_cast<std::uint8_t>(position / kSlots + 1);
}

// Payloads start on cache lines, and never wrap.
inline std::uint32_t padded(std::uint32_t size) { return (size + 63) & ~63U; }
inline std::uint32_t size_in_stream(std::uint32_t size) {
  return size > kInlineSize ? padded(size) : 0;
}

enum class ErrandState : std::uint32_t { None, Offered, Taken, Done, Declined };

// A part of a pull that the receiver asks the sender to copy.
struct Errand {
  std::atomic<ErrandState> state;
  std::uint32_t size;
  std::uint32_t source_key;
  std::uint32_t sink_key;  // 0 for Streams::detour
  std::uint64_t source;
  std::uint64_t sink;
};

// Bits of Side::state, which are only ever set. Bits 8 to 15 come with kFailed: if not 0, they are
// the status of the request at Side::consumed.
inline constexpr std::uint32_t kOpen = 0x01;  // requested or accepted; the greeting is valid
inline constexpr std::uint32_t kRejected = 0x02;
inline constexpr std::uint32_t kClosed = 0x04;  // takes no new requests, and no direct copies
inline constexpr std::uint32_t kEnded = 0x08;   // the counters are final
inline constexpr std::uint32_t kFailed = 0x10;
inline constexpr unsigned kStatusShift = 8;

// The most that is copied at once, which takes 100 to 200 microseconds.
inline constexpr std::uint32_t kLongestCopy = 1024 * 1024;

// Set in Copier::target by the other side, which has revoked the access and may not wait for it.
inline constexpr std::uint64_t kCutOff = std::uint64_t{1} << 63;

// The copy that one side is making to or from the other's memory.
struct Copier {
  std::atomic<std::uint64_t> target;  // the key, and perhaps kCutOff; 0 when idle
  std::atomic<std::int32_t> thread;
  std::atomic<std::uint64_t> in_file;  // where a copy to or from shared pages starts, or 0
  iovec remote;  // the kernel reads it from here, so the other side can cancel the copy
};

inline constexpr std::uint16_t kBells = 120;
inline constexpr std::uint16_t kBitsPerBell = 512;

// A place in SessionSide::bells.
struct BellBit {
  bool exists() const { return bell < kBells; }

  std::uint16_t bell;
  std::uint16_t bit;
};
inline constexpr BellBit kNoBell{kBells, 0};

struct Greeting {
  std::uint16_t number;  // among this side's connections of the session
  BellBit bell;
  std::uint32_t domain;
  std::uint32_t size;
  std::array<std::byte, kHandshakeDataLimit> data;
};

// Written by one side, except that the other clears `armed`, sets `nudged`, withdraws offers,
// answers `errand` and cancels `copier`.
struct Side {
  alignas(kApart) Counter armed;
  Counter state;
  Counter nudged;      // a request lies waiting, so the poller seems to have stopped
  Counter ns_per_kib;  // the Pace of the stream that this side takes payloads from

  // As responder. Consuming a request's last slot acknowledges it.
  alignas(kApart) Counter consumed;
  Counter payload_consumed;
  Counter credits;  // receives ever posted that only this connection can use
  Counter responses_written;
  alignas(kApart) std::atomic<std::uint64_t> offers_taken;  // by this side, or withdrawn
  alignas(kApart) Errand errand;

  alignas(kApart) Counter responses_read;
  alignas(kApart) Copier copier;
  alignas(kApart) Greeting greeting;
};

// The bytes that one side writes. Their pages are given back when the connection idles.
struct Streams {
  std::array<std::byte, kStreamSize> payload;
  std::array<std::byte, kLargestPage> detour;  // for a part that the receiver could not pull
  std::array<std::byte, kStreamSize> responses;
};

struct ConnectionMemory {
  std::array<Side, 2> sides;
  Counter departures;  // the second to leave frees the pages
  alignas(kApart) std::array<std::array<Slot, kSlots>, 2> slots;
  // Not alignas, which would promise an address that mmap does not give.
  std::array<std::byte, kLargestPage - sizeof sides - kApart - sizeof slots> padding;
  std::array<Streams, 2> streams;
};
static_assert(offsetof(ConnectionMemory, streams) == kLargestPage &&
              sizeof(Streams) % kLargestPage == 0);

// One pair of devices

inline constexpr std::uint32_t kMaxConnections = 65536;

// For connections of one group. The other side sets the bit of one that it found armed, and rings
// the socket if it then finds `armed` here too.
struct alignas(kApart) BellMemory {
  Counter armed;
  Counter knocked;  // the other side copies directly, and would rather offer to a poller
  ReadyBits<kBitsPerBell> ready;
};

struct SessionSide {
  std::array<std::byte, sizeof(sockaddr_in6)> address;  // the client's IA's

  // Set before its keys are sent.
  std::int32_t process;
  std::int32_t peer_process;  // as this side sees it
  std::uint32_t observes;     // it can watch the other's threads, and so revoke their copies
  std::uint64_t secret_at;  // the address of Host::secret, or 0 if it admits no cross-memory calls

  Counter holds_lock;  // on the session's file, until it exits or execs
  Counter sent_keys;
  std::atomic<std::uint64_t> proof;     // the other's secret, which shows the right to reach it
  Counter pulls;                        // it can read the other's memory
  std::atomic<std::uint64_t> requests;  // that the client has made, or the server taken
  Counter stopped_taking;               // the server's `requests` is final
  Counter took_back;                    // the client calls again for what the server has not taken

  // By the other side's numbers, the connections whose Copier it must look at. This side sets a bit
  // before it copies, and the other clears those that idle.
  alignas(kApart) std::array<std::atomic<std::uint64_t>, kMaxConnections / 64> copying;

  std::array<BellMemory, kBells> bells;
  // What the other side has rung the socket for: the bells, and then connections that have none.
  ReadyBits<kBells + kMaxConnections> rung;
};

struct SessionMemory {
  std::array<SessionSide, 2> sides;
  std::array<std::byte, kLargestPage - sizeof sides> padding;
};

// A session's file is sparse. Its connections follow the SessionMemory, and no place is used twice.
inline std::uint64_t connection_offset(std::uint64_t serial) {
  return sizeof(SessionMemory) + serial * sizeof(ConnectionMemory);
}

}  // namespace dapl::soft::shm
