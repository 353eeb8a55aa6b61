// The `openssl` command as a peer: one that shares no code of ours.
#include <unistd.h>

#include "relay.hpp"
#include "tests/catch.hpp"
#include "tests/setting.hpp"
#include "tests/skip.hpp"

namespace shared_key_test {
namespace {

// An MPA request of revision 1, with five bytes of private data (RFC 5044, 7.1).
const std::string kMpaRequest("MPA ID Req Frame\0\1\0\5hello", 25);

bool lacks_openssl() {
  if (std::system("openssl version >/dev/null 2>&1") == 0) return false;
  cases::skip("openssl is not installed");
  return true;
}

// It sends `input`, and its standard input then stays open.
LoggedChild start_openssl(const std::string& arguments, const std::string& input = {}) {
  return LoggedChild([&](const Line&) {
    int ends[2];
    support::checked(pipe(ends), "pipe");
    support::checked(write(ends[1], input.data(), input.size()), "write");
    dup2(ends[0], STDIN_FILENO);
    execlp("sh", "sh", "-c", ("exec openssl " + arguments).c_str(), nullptr);
  });
}

LoggedChild start_s_client(const client::Listener& listener, const std::string& options) {
  return start_openssl(
      client::text("s_client -connect 127.0.0.1:{} -ign_eof {}", listener.qualifier(), options),
      kMpaRequest);
}

std::string sha256_of_digits(const std::string& digits) {
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  const PrivateFile input(bytes);
  const PrivateFile output;
  run(client::text("openssl sha256 -r <{} >{}", input.path(), output.path()));
  return output.content().substr(0, 64);
}

}  // namespace

TEST_CASE("s_client gets in with the key file's bytes as its PSK", "[openssl]") {
  if (lacks_openssl()) return;
  const std::string longest = kDigits + kOtherDigits;
  const auto [saved, psk, options] = GENERATE_COPY(table<std::string, std::string, const char*>({
      {kDigits, kDigits, ""},
      {kDigits, kDigits, "-ciphersuites TLS_CHACHA20_POLY1305_SHA256 -groups P-256"},
      {kDigits, kDigits, "-groups P-384:X25519"},  // the server asks for another key share
      {"a" + kDigits, "0a" + kDigits, ""},
      {longest.substr(0, 96), longest.substr(0, 96), ""},
      {longest + "01", sha256_of_digits(longest + "01"), ""},
  }));
  CAPTURE(saved, options);
  const Side server = open_side(saved);
  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);
  const LoggedChild peer =
      start_s_client(listener, client::text("-psk_identity opendat -psk {} {}", psk, options));
  const client::Request request = listener.next(kLimit);
  CHECK(request.private_data == "hello");
  server.start_accept(request);
  CHECK_NOTHROW(peer.await_log("MPA ID Rep Frame"));
}

TEST_CASE("s_client stays out without the shared key, or with TLS 1.2", "[openssl]") {
  if (lacks_openssl()) return;
  const std::string options =
      GENERATE(std::string("-tls1_3"), "-psk_identity opendat -psk " + kOtherDigits,
               "-tls1_2 -psk_identity opendat -psk " + kDigits,
               "-allow_no_dhe_kex -groups P-384 -psk_identity opendat -psk " + kDigits);
  CAPTURE(options);
  const Side server = open_side(kDigits);
  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);
  LoggedChild peer = start_s_client(listener, options);
  REQUIRE_NOTHROW(peer.await_log("SSL alert number"));
  CHECK_FALSE(peer.succeeded());
  CHECK(has_no_request(listener));
}

TEST_CASE("s_server gets a request only with the shared key and TLS 1.3", "[openssl]") {
  if (lacks_openssl()) return;
  const PrivateFile certificate;
  run(client::text(
      "openssl req -x509 -newkey ed25519 -noenc -subj /CN=127.0.0.1 -keyout - >{} 2>/dev/null",
      certificate.path()));
  const std::string psk = "-nocert -psk_identity opendat -psk ";
  const auto [options, trusted] = GENERATE_COPY(table<std::string, bool>({
      {psk + kDigits, true},
      {psk + kOtherDigits, false},
      {psk + kDigits + " -tls1_2", false},
      {"-cert", false},
      {"-tls1_2 -cert", false},
  }));
  CAPTURE(options);
  // Not even if the host's own OpenSSL would trust it.
  const Setting authority("SSL_CERT_FILE", certificate.path().c_str());
  LoggedChild peer =
      start_openssl(client::text("s_server -naccept 1 -accept 127.0.0.1:{} {} {}", kFirstQualifier,
                                 options, options.ends_with("-cert") ? certificate.path() : ""));
  peer.await_log("ACCEPT");
  const Side caller = open_side(kDigits);
  caller.start_connect(loopback(), kFirstQualifier);
  if (trusted) {
    CHECK_NOTHROW(peer.await_log("MPA ID Req Frame"));
    return;
  }
  CHECK(caller.connection_event() == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  peer.await_log("CONNECTION CLOSED");
  CHECK(peer.log().find("MPA ID") == std::string::npos);
}

}  // namespace shared_key_test
