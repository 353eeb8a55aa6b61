#include "dapl/providers/soft/shm/peer_memory.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "dapl/providers/soft/page_file.hpp"
#include "support/kernel.hpp"

namespace dapl::soft::shm {
namespace {

// Each costs one of the process's mappings. Further regions are reached by the other paths.
constexpr std::size_t kMostMappedRegions = 4096;

// Only its first word and a count that it does not use lie in the page that peers see.
static_assert(offsetof(pthread_mutex_t, __data.__lock) == 0 &&
              offsetof(pthread_mutex_t, __data.__owner) >=
                  kLargestPage - offsetof(PublishedKeys, life));

class Voucher {
 public:
  explicit Voucher(Mapping life)
      : mapping_(std::move(life)),
        life_(*reinterpret_cast<pthread_mutex_t*>(mapping_.as<std::byte>() +
                                                  offsetof(PublishedKeys, life))) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&life_, &attributes);
    pthread_mutex_lock(&life_);
  }
  ~Voucher() { pthread_mutex_unlock(&life_); }
  Voucher(const Voucher&) = delete;
  Voucher& operator=(const Voucher&) = delete;

 private:
  Mapping mapping_;
  pthread_mutex_t& life_;
};

// Holds each thread's id; a forked child has another. Not thread_local, whose first use in a
// loaded library allocates, and aborts if it cannot.
pthread_key_t id_key;
const bool has_id_key =
    pthread_key_create(&id_key, nullptr) == 0 &&
    pthread_atfork(nullptr, nullptr, [] { pthread_setspecific(id_key, nullptr); }) == 0;

}  // namespace

void vouch_for_process(Mapping life) { thread_local const Voucher voucher(std::move(life)); }

void PeerMemory::open(int key_table, SessionMemory& session, Role role, pid_t process) {
  require_sealed(key_table, 0, sizeof(PublishedKeys));
  key_mapping_ = Mapping(key_table, PublishedKeys::size_for(mask_), PROT_READ);
  keys_ = key_mapping_.as<PublishedKeys>();
  own_ = &session.sides[role];
  peer_ = &session.sides[opposite(role)];
  process_ = copy_target_ = process;
}

// A key that the table's growth has moved is not found until this. Returns whether it had grown.
[[gnu::noinline]] bool PeerMemory::follow_growth() {
  if (keys_ == nullptr) return false;
  const std::uint32_t mask = keys_->mask.load(std::memory_order_relaxed);
  if (mask <= mask_ || mask >= PublishedKeys::kCapacity ||
      !key_mapping_.extend(PublishedKeys::size_for(mask))) {
    return false;
  }
  keys_ = key_mapping_.as<PublishedKeys>();
  mask_ = mask;
  return true;
}

// The same right admits writes. One that a filter forbids shows at the first copy.
void PeerMemory::probe() {
  std::uint64_t secret = 0;
  const iovec local{&secret, sizeof secret};
  const iovec remote{reinterpret_cast<void*>(peer_->secret_at), sizeof secret};
  if (remote.iov_base == nullptr) return;
  if (transfer(Direction::FromPeer, {&local, 1}, remote) != sizeof secret) {
    return support::log_trace("no cross-memory copies with process {} ({}): using the rings",
                              process_, support::errno_text(errno));
  }
  own_->proof.store(secret);
  set_allowed(Direction::FromPeer, true);
  // A read is safe from a fork of the peer on any kernel: both pages have the same bytes.
  set_allowed(Direction::ToPeer, support::kernel::fork_keeps_pinned_pages());
}

void PeerMemory::set_allowed(Direction direction, bool allowed) {
  allowed_[static_cast<std::size_t>(direction)] = allowed;
  own_->pulls.store(allows(Direction::FromPeer) ? 1 : 0, std::memory_order_relaxed);
}

// An exec keeps the process's id but ends that thread, so a copy that is late finds no target.
// The id is the peer's word, so the kernel must confirm whose thread it is.
bool PeerMemory::aim_at_service_thread() {
  const pid_t thread = keys_->service_thread();
  if (thread != copy_target_ && syscall(SYS_tgkill, process_, thread, 0) != 0) return false;
  copy_target_ = thread;
  return true;
}

pid_t PeerMemory::calling_thread() {
  auto id = has_id_key ? reinterpret_cast<std::intptr_t>(pthread_getspecific(id_key)) : 0;
  if (id == 0) [[unlikely]] {
    id = syscall(SYS_gettid);
    if (has_id_key) pthread_setspecific(id_key, reinterpret_cast<void*>(id));
  }
  return static_cast<pid_t>(id);
}

long PeerMemory::transfer(Direction direction, std::span<const iovec> local,
                          const iovec& remote) const {
  return syscall(direction == Direction::ToPeer ? SYS_process_vm_writev : SYS_process_vm_readv,
                 copy_target_, local.data(), local.size(), &remote, 1UL, 0UL);
}

Copy PeerMemory::copy(Direction direction, const Gate& gate, const Piece& remote,
                      std::span<const iovec> local) {
  if (!allows(direction)) return Copy::Declined;
  iovec& published = own_->copier.remote;
  const std::atomic_ref published_size(published.iov_len);
  published.iov_base = remote.memory;
  published_size.store(remote.size, std::memory_order_relaxed);
  const Hold hold(*this, gate, remote.key);
  if (!hold || !aim_at_service_thread()) return Copy::Declined;

  const long copied = transfer(direction, local, published);
  if (copied == static_cast<long>(remote.size)) [[likely]] {
    return Copy::Done;
  }
  if (published_size.load() != remote.size || !alive()) return Copy::Declined;
  if (copied >= 0 || errno == EFAULT) return Copy::Fault;
  // A seccomp filter or a change of credentials can come at any time.
  if (errno != ENOMEM) set_allowed(direction, false);
  return Copy::Declined;
}

std::byte* PeerMemory::map_pages(std::uint32_t key, std::uint64_t offset, std::uint64_t size) {
  latest_ = nullptr;
  written_ = {};
  auto found = mapped_.find(key);
  if (found == mapped_.end() || found->second.offset != offset || found->second.size != size) {
    if (mapped_.size() >= sweep_at_ || ++misses_ % kMostMappedRegions == 0) {
      std::erase_if(mapped_, [this](const auto& entry) { return find(entry.first) == nullptr; });
      sweep_at_ = 2 * mapped_.size() + 8;
    }
    if (mapped_.size() >= kMostMappedRegions) return nullptr;
    try {
      const std::uint64_t lead = PageFile::view_lead();
      Mapping view(pages_.get(), lead + size, PROT_READ | PROT_WRITE, offset - lead);
      std::byte* const start = view.as<std::byte>() + lead;
      MappedPages pages{std::move(view), start, offset, size};
      found = mapped_.insert_or_assign(key, std::move(pages)).first;
    } catch (const std::exception&) {
      return nullptr;
    }
  }
  latest_ = &found->second;
  return latest_->start;
}

}  // namespace dapl::soft::shm
