// The TLS module, on OpenSSL.
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <string_view>

#include "dapl/providers/soft/tls/module.hpp"

namespace dapl::soft::tls {
namespace {

constexpr std::string_view kIdentity = "opendat";
// A pre-shared key belongs to one hash, which both suites have.
constexpr const char* kSuites = "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256";
constexpr std::array<unsigned char, 2> kFirstSuite{0x13, 0x01};
constexpr const char* kGroups = "X25519:P-256";
// A longer shared key is replaced by its hash, as in HMAC.
constexpr std::size_t kLongestKey = 64;
// AES-GCM is safe for 2^24.5 records under one traffic key (RFC 8446, 5.5).
constexpr std::size_t kRecordsPerTrafficKey = std::size_t{1} << 20;

template <auto free>
struct Freeing {
  void operator()(auto* object) const { free(object); }
};
template <typename Object, auto free>
using Owned = std::unique_ptr<Object, Freeing<free>>;

// Leaves the thread's queue of errors empty.
const char* take_reason() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "an unknown error";
}

// A server finds that the binder is wrong. Its alert is one of two, by OpenSSL's version.
bool means_other_key(unsigned long error) {
  const int reason = ERR_GET_REASON(error);
  return reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
         reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER;
}

class OpenSslCipher final : public Cipher {
 public:
  explicit OpenSslCipher(Wire& wire) : wire_(wire) {}

  static BIO_METHOD* make_wire_method() {
    BIO_METHOD* const method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire");
    if (method == nullptr) return nullptr;
    BIO_meth_set_read_ex(method, pull);
    BIO_meth_set_write_ex(method, push);
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return method;
  }

  bool start(SSL_CTX* context, const BIO_METHOD* wire_method, Side side) {
    ssl_.reset(SSL_new(context));
    BIO* const bio = ssl_ ? BIO_new(wire_method) : nullptr;
    if (bio == nullptr) return false;
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl_.get(), bio, bio);
    if (side == Side::Client) {
      // It trusts no certificate, so a server that offers one in place of the shared key fails.
      SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
      SSL_set_connect_state(ssl_.get());
    } else {
      SSL_set_accept_state(ssl_.get());
    }
    return true;
  }

  Outcome shake_hands() override {
    if (reason_ != nullptr) return Outcome::Failed;
    starved_ = false;
    if (SSL_do_handshake(ssl_.get()) != 1) {
      if (starved_) return Outcome::Starved;
      const bool other_key = means_other_key(ERR_peek_error());
      reason_ = take_reason();
      return other_key ? Outcome::OtherKey : Outcome::Failed;
    }
    if (SSL_session_reused(ssl_.get()) == 1) return Outcome::Done;
    reason_ = "the peer did not use the shared key";
    return Outcome::Failed;
  }

  // SSL_get_error() would allocate a queue of errors for each thread that polls.
  Outcome open(std::span<std::byte> room, std::size_t& count) override {
    count = 0;
    if (reason_ != nullptr) return Outcome::Failed;
    starved_ = false;
    if (SSL_read_ex(ssl_.get(), room.data(), room.size(), &count) == 1) return Outcome::Done;
    if (starved_) return Outcome::Starved;
    if (SSL_get_error(ssl_.get(), 0) == SSL_ERROR_ZERO_RETURN) return Outcome::Closed;
    reason_ = take_reason();
    return Outcome::Failed;
  }

  bool has_opened_bytes() const override { return SSL_pending(ssl_.get()) != 0; }

  bool seal(std::span<const std::byte> text) override {
    if (reason_ != nullptr) return false;
    records_ += text.size() / SSL3_RT_MAX_PLAIN_LENGTH + 1;
    if (records_ > kRecordsPerTrafficKey &&
        SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
      records_ = 0;
    }
    std::size_t count = 0;
    if (SSL_write_ex(ssl_.get(), text.data(), text.size(), &count) == 1) return true;
    reason_ = take_reason();
    return false;
  }

  void close() override {
    // A second call would read.
    if (reason_ != nullptr || (SSL_get_shutdown(ssl_.get()) & SSL_SENT_SHUTDOWN) != 0) return;
    if (SSL_shutdown(ssl_.get()) < 0) reason_ = take_reason();
  }

  const char* reason() const override { return reason_ != nullptr ? reason_ : ""; }

 private:
  static OpenSslCipher& of(BIO* bio) { return *static_cast<OpenSslCipher*>(BIO_get_data(bio)); }

  static int pull(BIO* bio, char* room, std::size_t size, std::size_t* count) {
    OpenSslCipher& self = of(bio);
    *count = self.wire_.pull(std::as_writable_bytes(std::span(room, size)));
    self.starved_ = *count == 0;
    BIO_clear_retry_flags(bio);
    if (self.starved_) BIO_set_retry_read(bio);
    return self.starved_ ? 0 : 1;
  }

  static int push(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
    BIO_clear_retry_flags(bio);
    *count = of(bio).wire_.push(std::as_bytes(std::span(bytes, size))) ? size : 0;
    return *count != 0 ? 1 : 0;
  }

  Wire& wire_;
  Owned<SSL, SSL_free> ssl_;
  const char* reason_ = nullptr;  // once it has failed
  std::size_t records_ = 0;       // at most, under the present traffic key
  bool starved_ = false;
};

class OpenSslCredentials final : public Credentials {
 public:
  ~OpenSslCredentials() override {
    OPENSSL_cleanse(key_.data(), key_.size());
    context_.reset();
    ERR_clear_error();  // freeing allocates, and may fail
  }

  bool start(std::span<const std::byte> shared_key) {
    // The host's configuration belongs to its own OpenSSL, and threads may run on during exit().
    if (OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) != 1) {
      return false;
    }
    // Without getrandom(2), it would keep a descriptor that is not close-on-exec.
    RAND_keep_random_devices_open(0);
    context_.reset(SSL_CTX_new(TLS_method()));
    wire_method_.reset(OpenSslCipher::make_wire_method());
    return context_ && wire_method_ && RAND_status() == 1 && take_key(shared_key) && configure();
  }

  Cipher* make_cipher(Side side, Wire& wire) const override {
    std::unique_ptr<OpenSslCipher> cipher(new (std::nothrow) OpenSslCipher(wire));
    if (cipher && cipher->start(context_.get(), wire_method_.get(), side)) return cipher.release();
    ERR_clear_error();
    return nullptr;
  }

 private:
  bool take_key(std::span<const std::byte> key) {
    if (key.size() > kLongestKey) {
      return EVP_Q_digest(nullptr, "SHA256", nullptr, key.data(), key.size(), key_.data(),
                          &key_size_) == 1;
    }
    std::ranges::copy(key, std::as_writable_bytes(std::span(key_)).begin());
    key_size_ = key.size();
    return true;
  }

  // Without SSL_OP_ALLOW_NO_DHE_KEX, every handshake has a key exchange, and so forward secrecy.
  bool configure() {
    SSL_CTX* const context = context_.get();
    SSL_CTX_set_app_data(context, this);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
           SSL_CTX_set_ciphersuites(context, kSuites) == 1 &&
           SSL_CTX_set1_groups_list(context, kGroups) == 1 &&
           SSL_CTX_set_num_tickets(context, 0) == 1;
  }

  static int offer_key(SSL* ssl, const EVP_MD* /*hash*/, const unsigned char** identity,
                       std::size_t* size, SSL_SESSION** session) {
    *identity = reinterpret_cast<const unsigned char*>(kIdentity.data());
    *size = kIdentity.size();
    return find_key(ssl, *identity, *size, session);
  }

  // There is one shared key, whatever a client calls it.
  static int find_key(SSL* ssl, const unsigned char* /*identity*/, std::size_t /*size*/,
                      SSL_SESSION** session) {
    const auto& self =
        *static_cast<const OpenSslCredentials*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
    Owned<SSL_SESSION, SSL_SESSION_free> made(SSL_SESSION_new());
    if (!made || SSL_SESSION_set1_master_key(made.get(), self.key_.data(), self.key_size_) != 1 ||
        SSL_SESSION_set_cipher(made.get(), SSL_CIPHER_find(ssl, kFirstSuite.data())) != 1 ||
        SSL_SESSION_set_protocol_version(made.get(), TLS1_3_VERSION) != 1) {
      return 0;
    }
    *session = made.release();
    return 1;
  }

  std::array<unsigned char, kLongestKey> key_{};
  std::size_t key_size_ = 0;
  Owned<SSL_CTX, SSL_CTX_free> context_;
  Owned<BIO_METHOD, BIO_meth_free> wire_method_;
};

}  // namespace
}  // namespace dapl::soft::tls

dapl::soft::tls::Credentials* dapl_soft_tls_credentials(const std::byte* shared_key,
                                                        std::size_t size, const char** reason) {
  using dapl::soft::tls::OpenSslCredentials;
  std::unique_ptr<OpenSslCredentials> credentials(new (std::nothrow) OpenSslCredentials);
  if (credentials && credentials->start({shared_key, size})) return credentials.release();
  *reason = credentials ? dapl::soft::tls::take_reason() : "out of memory";
  return nullptr;
}
