#include "dapl/providers/soft/iwarp/mpa.hpp"
#include "hex.hpp"
#include "tests/catch.hpp"

using namespace dapl::soft::iwarp;

namespace {

const std::string kRequestKey = "4d504120 49442052 65712046 72616d65 ";
const std::string kReplyKey = "4d504120 49442052 65702046 72616d65 ";

std::vector<std::byte> handshake_bytes(Role sender, const Handshake& handshake) {
  const HandshakeBytes bytes = encode_handshake(sender, handshake);
  return {bytes.begin(), bytes.end()};
}

Terms terms_after_reply(const std::string& fields) {
  const auto reply = hex(kReplyKey + fields);
  return agree(Role::Initiator, make_request(2, false), decode_handshake(Role::Responder, reply),
               4);
}

std::vector<std::byte> reply_to(const std::string& fields, bool crc = false) {
  const auto request = hex(kRequestKey + fields);
  return handshake_bytes(Role::Responder,
                         make_reply(decode_handshake(Role::Initiator, request), crc));
}

}  // namespace

TEST_CASE("a request has the layout of RFC 5044 and RFC 6581") {
  const auto data = hex("aabbcc");
  Handshake request = make_request(2, false);
  request.data = data;
  const auto enhanced = handshake_bytes(Role::Initiator, request);
  CHECK(enhanced == hex(kRequestKey + "10 02 0007 8040 c040 aabbcc"));
  const Bytes decoded = decode_handshake(Role::Initiator, enhanced).data;
  CHECK(std::vector(decoded.begin(), decoded.end()) == data);
  CHECK(handshake_bytes(Role::Initiator, make_request(1, true)) == hex(kRequestKey + "40 01 0000"));
}

TEST_CASE("a reply follows its request") {
  CHECK(reply_to("00 01 0000") == hex(kReplyKey + "00 01 0000"));
  CHECK(reply_to("40 01 0000") == hex(kReplyKey + "40 01 0000"));
  CHECK(reply_to("00 02 0000", true) == hex(kReplyKey + "40 02 0000"));
  CHECK(reply_to("10 02 0004 0004 0008") == hex(kReplyKey + "10 02 0004 0008 0004"));
  CHECK(reply_to("10 02 0004 8080 c080") == hex(kReplyKey + "10 02 0004 8040 8040"));
  CHECK(reply_to("10 02 0004 8000 4000") == hex(kReplyKey + "10 02 0004 8001 4000"));
  CHECK(reply_to("10 02 0004 c001 0001") == hex(kReplyKey + "10 02 0004 8001 8001"));
}

TEST_CASE("the initiator takes its terms from the reply") {
  const Terms by_write = terms_after_reply("10 02 0004 8010 8020");
  CHECK((by_write.peer_to_peer && !by_write.ready_by_read && !by_write.crc));
  CHECK(by_write.reads_out == 16);
  CHECK(terms_after_reply("10 02 0004 8010 4020").ready_by_read);
  CHECK_FALSE(terms_after_reply("10 02 0004 0010 0020").peer_to_peer);
  CHECK(terms_after_reply("10 02 0004 3fff 3fff").reads_out == kMaxReads);
  CHECK(terms_after_reply("00 01 0000").reads_out == 4);
  CHECK(terms_after_reply("40 01 0000").crc);
  CHECK_THROWS_AS(terms_after_reply("80 01 0000"), HandshakeError);
  CHECK_THROWS_AS(terms_after_reply("10 02 0004 c010 0020"), HandshakeError);
  CHECK_THROWS_AS(terms_after_reply("10 02 0002 8010"), HandshakeError);
  CHECK_THROWS_AS(terms_after_reply("00 03 0000"), HandshakeError);
}

TEST_CASE("a handshake is measured from any prefix and refused at the first wrong byte") {
  const auto request = hex(kRequestKey + "00 01 0200");
  for (std::size_t size = 0; size < request.size(); ++size) {
    CHECK(handshake_size(Role::Initiator, Bytes(request).first(size)) == kHandshakeHeaderSize);
  }
  CHECK(handshake_size(Role::Initiator, request) == kMaxHandshakeSize);
  CHECK_THROWS_AS(handshake_size(Role::Responder, request), HandshakeError);
  CHECK_THROWS_AS(handshake_size(Role::Initiator, hex("47")), HandshakeError);
  CHECK_THROWS_AS(handshake_size(Role::Initiator, hex(kRequestKey + "00 01 0201")), HandshakeError);
}
