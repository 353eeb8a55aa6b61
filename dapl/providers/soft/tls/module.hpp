// What libdaplosoft-tls.so.2 gives the provider: TLS 1.3 with an external pre-shared key (RFC 8446,
// 2.2). Each library has its own C++ runtime, so no exception and no container passes between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace dapl::soft::tls {

// The longest record that a peer may send, with its header (RFC 8446, 5.2).
inline constexpr std::size_t kLongestRecord = 5 + 16384 + 256;

enum class Side : std::uint8_t { Client, Server };

// Carries a cipher's records. Neither call blocks or throws.
class Wire {
 public:
  // Returns how much of `room` it filled, or 0 if there is nothing now. The room never reaches past
  // the end of a record.
  virtual std::size_t pull(std::span<std::byte> room) = 0;
  // Takes all of them, or returns false, which fails the cipher.
  virtual bool push(std::span<const std::byte> bytes) = 0;

 protected:
  ~Wire() = default;
};

enum class Outcome : std::uint8_t {
  Done,
  Starved,   // the wire had nothing; call again when it has
  Closed,    // the peer has ended its stream in order
  OtherKey,  // the handshake failed, because the peer holds another shared key
  Failed,
};

// One end of a connection. One thread uses it at a time.
class Cipher {
 public:
  virtual ~Cipher() = default;

  // Comes first, until it is Done. The peer has then shown that it holds the shared key.
  virtual Outcome shake_hands() = 0;
  // Gives the text of at most one record, and only once all of that has proved authentic.
  virtual Outcome open(std::span<std::byte> room, std::size_t& count) = 0;
  // Whether the last open() had no room for all of its record.
  virtual bool has_opened_bytes() const = 0;
  virtual bool seal(std::span<const std::byte> text) = 0;
  // Seals the end of the stream.
  virtual void close() = 0;
  // Why it failed, in the TLS library's words, which last for the process's life.
  virtual const char* reason() const = 0;
};

// A shared key, ready for use by any thread. It outlives its ciphers.
class Credentials {
 public:
  virtual ~Credentials() = default;

  // The caller deletes it. Null if there is no memory.
  virtual Cipher* make_cipher(Side side, Wire& wire) const = 0;
};

}  // namespace dapl::soft::tls

// The module's only symbol. The caller deletes the result. If that is null, `reason` says why.
extern "C" [[gnu::visibility("default")]] dapl::soft::tls::Credentials* dapl_soft_tls_credentials(
    const std::byte* shared_key, std::size_t size, const char** reason);
