// Frames on their way into a socket. Short ones gather in a buffer, and a long payload goes
// straight from the program's memory. No pointer to that memory outlives a call: what the socket
// leaves of a frame is copied, so a region can be freed, or a connection closed, between any two
// calls.
//
// To a peer that may be an adapter, all frames go through the buffer, a TCP segment at a time. In a
// tunnel they do too, and are sealed a buffer at a time.
#pragma once

#include "dapl/providers/soft/iwarp/buffer.hpp"
#include "dapl/providers/soft/iwarp/segments.hpp"
#include "dapl/providers/soft/iwarp/tunnel.hpp"
#include "dapl/providers/soft/placement.hpp"

namespace dapl::soft::iwarp {

class Writer {
 public:
  // Up to here, a copy costs less than a system call of its own.
  static constexpr std::uint32_t kShortPayload = 8192;

  // `socket` must not block. `tunnel` outlives it.
  Writer(int socket, bool crc, Tunnel* tunnel = nullptr);

  // Before the first frame. Until ignore_segments(), no frame crosses the end of a TCP segment.
  void keep_to_segments() { segments_.emplace(socket_); }
  void ignore_segments() { segments_.reset(); }
  bool keeps_to_segments() const { return segments_.has_value(); }

  // Whether there is room for one add_message(), and for a few frames without a payload after it.
  bool has_room() const { return buffer_.size() < kBatchSize; }
  bool make_room() { return has_room() || flush(); }

  void add_frame(Header header, Bytes body = {});
  // Adds frames of the message that starts with `first` and holds all of `source`, from `done` on,
  // and advances `done`. Returns whether the last one was among them.
  bool add_message(const Header& first, const Buffers& source, std::uint32_t& done);

  // No frame follows. The next flush() says so, in a tunnel.
  void end_stream() { ends_stream_ = true; }
  // Returns whether everything is in the socket.
  bool flush();
  bool empty() const { return buffer_.empty() && sealed_ == 0; }
  // The bytes of frames that the socket has taken.
  std::uint64_t sent() const { return sent_; }
  // Where in the stream the next frame begins.
  std::uint64_t position() const { return sent_ + sealed_ + buffer_.size(); }
  // Since the socket was found full, nothing is offered to it until unblock().
  bool blocked() const { return blocked_; }
  void unblock() { blocked_ = false; }
  // The errno that ended the stream, or 0. The writer then stays blocked.
  int error() const { return error_; }

  Buffer& buffer() { return buffer_; }

 private:
  // With one more short frame, it still fits the 64 KiB that the kernel moves as one packet.
  static constexpr std::size_t kBatchSize = 49152;

  void finish_frame(std::byte* start, const Header& header);
  std::uint32_t send_frames(const Header& first, const Buffers& source, std::uint32_t done);
  void keep_rest(std::span<const iovec> frame, std::size_t sent);
  void send_segment(Segments& segments);
  bool flush_through(Tunnel& tunnel);
  void cork(bool corked);
  std::size_t send(std::span<iovec> vectors, int flags);
  std::size_t offer(std::span<iovec> vectors, int flags);

  int socket_;
  Tunnel* tunnel_;
  bool crc_;
  bool ends_stream_ = false;
  bool blocked_ = false;
  bool corked_ = false;
  int error_ = 0;
  std::uint64_t sent_ = 0;
  std::size_t sealed_ = 0;  // the bytes of frames whose records the socket has yet to take in full
  Buffer buffer_;
  std::optional<Segments> segments_;
};

}  // namespace dapl::soft::iwarp
