// What a TCP peer sends: as a handshake, and as frames. The frames must mean the same however the
// stream is cut.
#include <cstdlib>
#include <vector>

#include "dapl/providers/soft/iwarp/mpa.hpp"
#include "dapl/providers/soft/iwarp/parser.hpp"

using namespace dapl::soft::iwarp;

namespace {

struct Transcript final : FrameSink {
  bool on_head(const Header& header, Bytes head) override {
    note(head);
    const Bytes body = head.subspan(header_size(header.op));
    if (header.op == Op::ReadRequest) note(ReadRequest::decode(body).encode().bytes());
    if (header.op == Op::AtomicRequest) note(AtomicRequest::decode(body).encode().bytes());
    if (header.op == Op::AtomicResponse) note(AtomicResponse::decode(body).encode().bytes());
    if (header.op == Op::Terminate)
      note(Terminate::encode(Terminate::decode(body).fault, head).bytes());
    return true;
  }
  std::size_t on_payload(Bytes bytes) override {
    note(bytes);
    return bytes.size();
  }
  bool on_end() override {
    text.push_back(std::byte{'\n'});
    return true;
  }
  void on_malformed(Fault fault, Bytes head) override {
    note(Terminate::encode(fault, head).bytes());
  }
  void note(Bytes bytes) { text.insert(text.end(), bytes.begin(), bytes.end()); }

  std::vector<std::byte> text;
};

std::vector<std::byte> transcribe(Bytes stream, bool crc, std::size_t step) {
  Transcript transcript;
  Parser parser(crc);
  for (std::size_t used = 0, arrived = 0; arrived < stream.size() && !parser.paused();) {
    arrived = std::min(arrived + step, stream.size());
    // A copy of the exact size lets the sanitizer see a read past what has arrived.
    const std::vector<std::byte> waiting(stream.data() + used, stream.data() + arrived);
    used += parser.parse(waiting, transcript);
  }
  return transcript.text;
}

void answer_handshake(Bytes stream) {
  try {
    const std::size_t size = handshake_size(Role::Initiator, stream);
    if (size > stream.size()) return;
    const Handshake request = decode_handshake(Role::Initiator, stream.first(size));
    if (agree(Role::Responder, request, make_reply(request, false), 1).reads_out > kMaxReads) {
      std::abort();
    }
  } catch (const HandshakeError&) {
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const bool crc = (data[0] & 1) != 0;
  const Bytes stream = std::as_bytes(std::span(data + 1, size - 1));
  answer_handshake(stream);
  if (transcribe(stream, crc, size) != transcribe(stream, crc, 1 + data[0] / 2U)) std::abort();
  return 0;
}
