#include "dapl/providers/soft/iwarp/writer.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

#include "dapl/providers/soft/iwarp/crc32c.hpp"
#include "dapl/providers/soft/iwarp/socket.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr std::size_t kFramesPerCall = kSocketBurst / kMaxFramePayload + 1;
// A closing link adds the most: an answer to each read, a receipt and a Terminate.
constexpr std::size_t kRoomForSmallFrames = 4096;

Header frame_at(const Header& first, std::uint32_t length, std::uint32_t done,
                std::uint32_t most = kMaxFramePayload) {
  Header header = first;
  header.length = std::min(length - done, most);
  header.last = done + header.length == length;
  header.offset += done;
  return header;
}

}  // namespace

Writer::Writer(int socket, bool crc, Tunnel* tunnel)
    : socket_(socket),
      tunnel_(tunnel),
      crc_(crc),
      buffer_(kBatchSize + kMaxFrameSize + kRoomForSmallFrames) {
  static_assert(kBatchSize + kMaxFrameSize + kRoomForSmallFrames <= Tunnel::kLongestText);
}

void Writer::add_frame(Header header, Bytes body) {
  header.length = static_cast<std::uint32_t>(body.size());
  std::byte* const start = buffer_.tail();
  FieldWriter(encode_header(header, start)).copy(body);
  finish_frame(start, header);
}

bool Writer::add_message(const Header& first, const Buffers& source, std::uint32_t& done) {
  // A CRC is taken of a copy, because the program may change memory that its peer is reading.
  if (const std::uint32_t left = source.length - done;
      crc_ || segments_ || tunnel_ != nullptr || left <= kShortPayload) {
    const std::uint32_t most = segments_ ? segments_->payload_of(first.op, left) : kMaxFramePayload;
    const Header header = frame_at(first, source.length, done, most);
    std::byte* const start = buffer_.tail();
    source.gather(done, encode_header(header, start), header.length);
    finish_frame(start, header);
    done += header.length;
  } else {
    done = send_frames(first, source, done);
  }
  return done == source.length;
}

void Writer::finish_frame(std::byte* start, const Header& header) {
  FieldWriter fields(start + header_size(header.op) + header.length);
  fields.copy(blank_trailer(header.length).subspan(kCrcSize));
  fields.put(crc_ ? boost::endian::endian_reverse(crc32c({start, fields.end()})) : 0);
  buffer_.commit(frame_size(header));
}

std::uint32_t Writer::send_frames(const Header& first, const Buffers& source, std::uint32_t done) {
  struct Planned {
    std::array<std::byte, kUntaggedHeaderSize> head;
    Header header;
    std::span<const iovec> vectors;
  };
  std::array<Planned, kFramesPerCall> frames;
  std::array<iovec, 1 + 3 * kFramesPerCall + transport::kMaxSegments> vectors;
  iovec* end = vectors.data();
  *end++ = vector_of(buffer_.bytes());
  std::size_t count = 0;
  for (std::uint32_t planned = done; planned < source.length && count < frames.size(); ++count) {
    Planned& frame = frames[count];
    frame.header = frame_at(first, source.length, planned);
    iovec* const start = end;
    *end++ = vector_of({frame.head.data(), encode_header(frame.header, frame.head.data())});
    end += source.to_vectors(planned, frame.header.length, end);
    *end++ = vector_of(blank_trailer(frame.header.length));
    frame.vectors = {start, end};
    planned += frame.header.length;
  }

  if (source.length - done > kMaxFramePayload) cork(true);
  // The last trailer stays behind, so that what is added next shares the last packet.
  std::size_t sent = send({vectors.data(), end - 1}, MSG_MORE);
  const std::size_t from_buffer = std::min(sent, buffer_.size());
  buffer_.consume(from_buffer);
  sent -= from_buffer;
  for (const Planned& frame : std::span(frames).first(count)) {
    if (sent == 0) break;
    if (sent < frame_size(frame.header)) keep_rest(frame.vectors, sent);
    sent -= std::min(sent, frame_size(frame.header));
    done += frame.header.length;
  }
  return done;
}

void Writer::keep_rest(std::span<const iovec> frame, std::size_t sent) {
  for (const iovec& vector : frame) {
    const std::size_t skipped = std::min(sent, vector.iov_len);
    buffer_.append({static_cast<std::byte*>(vector.iov_base) + skipped, vector.iov_len - skipped});
    sent -= skipped;
  }
}

bool Writer::flush() {
  if (tunnel_ != nullptr) return flush_through(*tunnel_);
  if (segments_) {
    while (!buffer_.empty() && !blocked_) send_segment(*segments_);
  } else if (!buffer_.empty()) {
    iovec vector = vector_of(buffer_.bytes());
    buffer_.consume(send({&vector, 1}, 0));
  }
  cork(false);
  return buffer_.empty();
}

bool Writer::flush_through(Tunnel& tunnel) {
  Buffer& records = tunnel.unsent();
  for (;;) {
    if (records.empty() && !buffer_.empty() && error_ == 0) {
      if (!tunnel.seal(buffer_.bytes())) {
        error_ = EPROTO;
        blocked_ = true;
        return false;
      }
      sealed_ = buffer_.size();
      buffer_.consume(sealed_);
    }
    if (buffer_.empty() && std::exchange(ends_stream_, false)) tunnel.close();
    if (records.empty()) return buffer_.empty();
    iovec vector = vector_of(records.bytes());
    records.consume(offer({&vector, 1}, 0));
    if (!records.empty()) return false;
    sent_ += std::exchange(sealed_, 0);
  }
}

// MSG_MORE keeps a short segment back only until the next acknowledgement arrives.
void Writer::cork(bool corked) {
  if (std::exchange(corked_, corked) == corked) return;
  const int value = corked ? 1 : 0;
  setsockopt(socket_, IPPROTO_TCP, TCP_CORK, &value, sizeof value);
}

// With MSG_EOR, Linux 4.7 and later join nothing to these bytes. A call for several segments would
// be cut wherever the peer's window ends.
void Writer::send_segment(Segments& segments) {
  iovec vector = vector_of(buffer_.bytes().first(segments.next(buffer_.bytes())));
  const std::size_t sent = send({&vector, 1}, MSG_EOR);
  segments.note_sent(sent);
  buffer_.consume(sent);
}

std::size_t Writer::send(std::span<iovec> vectors, int flags) {
  const std::size_t taken = offer(vectors, flags);
  sent_ += taken;
  return taken;
}

std::size_t Writer::offer(std::span<iovec> vectors, int flags) {
  blocked_ |= error_ != 0;
  if (blocked_) return 0;
  const Transfer transfer = send_vectors(socket_, vectors, flags);
  error_ = transfer.error;
  blocked_ = !transfer.whole;
  if (blocked_) cork(false);  // or the kernel might keep what takes up the room
  return transfer.bytes;
}

}  // namespace dapl::soft::iwarp
