#include "dapl/providers/soft/tls/fork_guard.hpp"

#include <pthread.h>

#include <new>

namespace dapl::soft::tls {
namespace {

// Busy connections must not keep a fork waiting for ever.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t inside_module = kUnlocked;

// The holder has another thread id now, so an unlock alone would not free it. ThreadSanitizer still
// expects one.
void reset_in_child() {
  pthread_rwlock_unlock(&inside_module);
  inside_module = kUnlocked;
}

// Handlers run in reverse order, and this one must be the last: the library's others wait for
// threads that may need a guard.
[[gnu::constructor(101)]] void watch_for_forks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&inside_module); },
                 [] { pthread_rwlock_unlock(&inside_module); }, reset_in_child);
}

struct ForkGuard {
  ForkGuard() { pthread_rwlock_rdlock(&inside_module); }
  ~ForkGuard() { pthread_rwlock_unlock(&inside_module); }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

// Reaches an object of the module with a guard, which lasts to the end of the expression.
template <typename Object>
class Guarded {
 public:
  struct Access {
    Object* operator->() const { return object; }
    ForkGuard guard;
    Object* object;
  };

  Guarded() = default;
  ~Guarded() {
    const ForkGuard guard;
    delete object_;
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  // Returns whether there is one.
  bool adopt(Object* object) { return (object_ = object) != nullptr; }
  Access operator->() const { return {{}, object_}; }

 private:
  Object* object_ = nullptr;
};

class GuardedCipher final : public Cipher {
 public:
  bool adopt(Cipher* cipher) { return cipher_.adopt(cipher); }

  Outcome shake_hands() override { return cipher_->shake_hands(); }
  Outcome open(std::span<std::byte> room, std::size_t& count) override {
    return cipher_->open(room, count);
  }
  bool has_opened_bytes() const override { return cipher_->has_opened_bytes(); }
  bool seal(std::span<const std::byte> text) override { return cipher_->seal(text); }
  void close() override { cipher_->close(); }
  const char* reason() const override { return cipher_->reason(); }

 private:
  Guarded<Cipher> cipher_;
};

class GuardedCredentials final : public Credentials {
 public:
  bool adopt(Credentials* credentials) { return credentials_.adopt(credentials); }

  Cipher* make_cipher(Side side, Wire& wire) const override {
    std::unique_ptr<GuardedCipher> made(new (std::nothrow) GuardedCipher);
    const bool exists = made && made->adopt(credentials_->make_cipher(side, wire));
    return exists ? made.release() : nullptr;
  }

 private:
  Guarded<Credentials> credentials_;
};

}  // namespace

std::unique_ptr<Credentials> make_guarded_credentials(decltype(dapl_soft_tls_credentials)* make,
                                                      std::span<const std::byte> shared_key,
                                                      const char*& reason) {
  auto made = std::make_unique<GuardedCredentials>();
  const ForkGuard guard;
  if (!made->adopt(make(shared_key.data(), shared_key.size(), &reason))) return nullptr;
  return made;
}

}  // namespace dapl::soft::tls
