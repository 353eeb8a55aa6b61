#include "dapl/providers/soft/shm/session.hpp"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <system_error>

#include "dapl/providers/soft/shm/channel.hpp"
#include "dapl/providers/soft/shm/revocation.hpp"
#include "dapl/providers/soft/shm/share_of_limits.hpp"
#include "dapl/providers/soft/signpost.hpp"
#include "support/kernel.hpp"
#include "support/random.hpp"

namespace dapl::soft::shm {
namespace {

// Some milliseconds: waking a session costs a system call, where waking a channel does not.
constexpr std::uint32_t kSessionPatience = 1U << 20;
constexpr std::chrono::milliseconds kTrimInterval{250};
constexpr std::chrono::seconds kRollCallInterval{1};
constexpr unsigned kRequestsPerTurn = 32;
constexpr std::string_view kPeerGone = "the peer's process ended without disconnecting";

std::uint64_t draw_secret() {
  std::uint64_t secret = 0;
  return support::fill_randomly(&secret, sizeof secret) ? secret : 0;
}

}  // namespace

Host::Host(const FabricContext& context, Memory& memory)
    : context(context),
      memory(memory),
      secret(context.settings.number("DAPL_SOFT_CMA") != 0 ? draw_secret() : 0),
      trim_timer(context.loop,
                 [this] {
                   for (auto next = untrimmed.begin(); next != untrimmed.end();) {
                     next = next->trim() ? untrimmed.erase(next) : std::next(next);
                   }
                   if (!untrimmed.empty()) trim_timer.start(kTrimInterval);
                 }),
      roll_call(context.loop, [this] {
        for (auto next = sessions.begin(); next != sessions.end();) (next++)->look_for_peer();
      }) {}

void Host::trim_later(Channel& channel) {
  untrimmed.push_back(channel);
  if (!trim_timer.running()) trim_timer.start(kTrimInterval);
}

Session::Session(Host& host, support::Descriptor socket, pid_t peer,
                 const support::SocketAddress& address, transport::ListenerObserver* listener)
    : Source(kSessionPatience),
      host_(host),
      role_(listener != nullptr ? kServer : kClient),
      address_(address),
      listener_(listener),
      peer_id_(peer),
      socket_(std::move(socket)),
      more_requests_(host.context.loop, [this] { on_socket(); }),
      resend_keys_(host.context.loop, [this] { send_keys(); }) {
  // The peers of a job share pages if this process does.
  require_share_of_descriptors((host.sessions.size() + 1) * (host.memory.shared_pages ? 4 : 3));
  // A child of the peer can keep the socket open. So its death shows by a pidfd, or at a roll call.
  peer_exit_ = support::Descriptor(support::kernel::pidfd_open(peer));
  if (peer_exit_) {
    exit_watch_.emplace(host.context.loop, peer_exit_.get(), EPOLLIN,
                        [this](std::uint32_t) { end(kPeerGone); });
  } else if (errno == ESRCH || errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
    support::throw_errno("watching the peer process");
  }
  socket_watch_.emplace(host.context.loop, socket_.get(), EPOLLIN,
                        [this](std::uint32_t) { on_socket(); });
  if (role_ == kClient) {
    file_size_ = largest_file();
    file_ = create_sealed_memory("dapl-session", std::max(file_size_, channel_offset(1)));
    map_file();
    std::memcpy(own().address.data(), host.context.address.get(), host.context.address.size());
    send_with_keys({file_.get()});
  }
  host_.sessions.push_back(*this);
}

Session::~Session() { shutdown(socket_.get(), SHUT_RDWR); }

void Session::map_file() {
  memory_ = Mapping(file_.get(), sizeof(SessionMemory), PROT_READ | PROT_WRITE);
  own().armed.store(1);
  holds_lock_ = lock_for_life(file_.get(), role_);
  own().holds_lock.store(holds_lock_ ? 1 : 0);
  await_roll_call();
}

void Session::await_roll_call() const {
  if (peer_exit_ || peer_id_ == getpid() || host_.roll_call.running()) return;
  host_.roll_call.start(kRollCallInterval);
}

void Session::look_for_peer() {
  if (peer_exit_ || !memory_ || !socket_watch_) return;
  if (peer().holds_lock.load() != 0 &&
      is_seen_gone({peer_id_, file_.get(), opposite(role_), false})) {
    return end(kPeerGone);
  }
  await_roll_call();
}

void Session::send_with_keys(std::vector<int> descriptors) {
  const Memory& memory = host_.memory;
  SessionSide& side = own();
  side.process = getpid();
  side.peer_process = peer_id_;
  side.observes = can_observe(peer_id_) ? 1 : 0;
  side.secret_at = host_.secret != 0 ? reinterpret_cast<std::uintptr_t>(&host_.secret) : 0;
  if (memory.keys.published()) descriptors.push_back(memory.keys.descriptor());
  if (memory.shared_pages) descriptors.push_back(memory.shared_pages->descriptor());
  send_descriptors(socket_.get(), descriptors);
  sent_keys_ = true;
  side.sent_keys.store(1);
}

void Session::send_keys() {
  if (sent_keys_ || !host_.memory.keys.published() || !socket_watch_) return;
  try {
    send_with_keys({});
  } catch (const std::exception&) {
    if (!resend_keys_.running()) resend_keys_.start(resend_pause_ *= 2);
  }
}

bool Session::keys_on_their_way() const {
  return !took_descriptors_ && socket_watch_ && peer().sent_keys.load() != 0;
}

void Session::take_descriptors(Received& received) {
  took_descriptors_ = true;
  auto& [first, second, third] = received.descriptors;
  if (role_ == kServer) {
    file_ = std::move(first);
    map_file();
    return take_keys(std::move(second), std::move(third));
  }
  for (Channel* channel : channels_) {
    if (channel != nullptr) channel->poll_again();
  }
  take_keys(std::move(first), std::move(second));
}

// Whatever is missing here, the rings still serve.
void Session::take_keys(support::Descriptor keys, support::Descriptor pages) {
  // The peer revokes a copy by watching our thread, so both must mean the same by an id.
  const SessionSide& other = peer();
  if (!keys || !holds_lock_ || other.observes == 0 || other.process != peer_id_ ||
      other.peer_process != getpid()) {
    return;
  }
  try {
    keys = follow_if_signpost(std::move(keys), peer_id_);
    peer_memory_.open(keys.get(), *memory_.as<SessionMemory>(), role_, peer_id_);
    peer_memory_.open_shared_pages(std::move(pages));
    if (host_.secret != 0) peer_memory_.probe();
  } catch (const std::exception& error) {
    support::log_trace("no direct copies with process {}: {}", peer_id_, error.what());
  }
}

void Session::on_socket() {
  const std::shared_ptr<Session> alive = shared_from_this();
  try {
    if (!took_descriptors_) support::reserve_standard_descriptors();
    Received received = receive(socket_.get());
    if (received.ended) return end(kPeerGone);
    if (received.had_descriptors && !took_descriptors_) take_descriptors(received);
    if (!memory_) return;
    if (role_ == kServer) {
      take_requests();
    } else if (peer().stopped_taking.load() != 0) {
      give_back_untaken();
    }
    host_.context.progress.wake(*this);
  } catch (const std::exception& error) {
    end(error.what());
    support::log_trace("dropped the shared memory of process {}: {}", peer_id_, error.what());
  }
}

void Session::end(std::string_view cause) {
  const std::shared_ptr<Session> alive = shared_from_this();
  socket_watch_.reset();
  exit_watch_.reset();
  more_requests_.cancel();
  shutdown(socket_.get(), SHUT_RDWR);
  if (role_ == kClient) give_back_untaken();
  for (Channel* channel : channels_) {
    if (channel != nullptr) channel->on_session_ended(cause);
  }
  self_.reset();
}

bool Session::leads_to(const support::SocketAddress& address) const {
  return role_ == kClient && address.port() == address_.port() && address.same_host(address_) &&
         socket_watch_ && channel_offset(requests_ + 1) <= file_size_ && !gave_back_untaken_ &&
         peer().stopped_taking.load() == 0 && !peer_memory_.known_dead();
}

void Session::stop_listening(std::uint16_t port) {
  if (listener_ == nullptr || port != address_.port()) return;
  if (!memory_) return end({});
  stop_taking();
}

bool Session::revoke(std::uint64_t bits, std::uint64_t value) {
  if (!sent_keys_ || !is_copying(peer().copier, bits, value)) return true;
  const bool by_kernel = host_.secret != 0 && peer().proof.load() == host_.secret;
  if (!by_kernel && !host_.memory.shared_pages) return true;
  if (cancel_copy(peer().copier, {peer_id_, file_.get(), opposite(role_), by_kernel}, bits,
                  value)) {
    return true;
  }
  // A region that is freed after the last channel has gone must still find this copier.
  if (host_.memory.shared_pages) keep_until_ended();
  return false;
}

bool Session::peer_is_copying(const PageRange& in_file) const {
  if (!sent_keys_ || !is_copying(peer().copier, kAnyCopy, 0)) return false;
  const std::uint64_t start = peer().copier.in_file.load(std::memory_order_acquire);
  return start < in_file.end && start + kBurstSize > in_file.begin;
}

support::SocketAddress Session::peer_address() const {
  if (role_ == kClient) return address_;
  sockaddr_in6 copy{};
  std::memcpy(&copy, peer().address.data(), sizeof copy);
  return support::SocketAddress(reinterpret_cast<const sockaddr&>(copy));
}

// Channels

void Session::announce_request() {
  own().requests.store(++requests_, std::memory_order_release);
  ring();
}

void Session::take_requests() {
  const std::uint64_t announced = peer().requests.load(std::memory_order_acquire);
  for (unsigned taken = 0; listener_ != nullptr && requests_ < announced; ++taken) {
    if (taken == kRequestsPerTurn) return more_requests_.schedule();
    take_request();
  }
}

void Session::take_request() {
  transport::IncomingRequest request{};
  std::array<std::byte, kPrivateDataLimit> data;
  std::unique_ptr<Channel> channel;
  try {
    channel = std::make_unique<Channel>(shared_from_this(), requests_);
  } catch (const std::exception& error) {
    // A shortage does not cost the connections that the session has already.
    stop_taking();
    return support::log_trace("process {} must call over TCP: {}", peer_id_, error.what());
  }
  own().requests.store(++requests_);
  request.data = channel->read_request(data);
  if (channel->abandoned() || peer().took_back.load() != 0) return;
  request.connection = std::move(channel);
  listener_->on_request(request);
}

void Session::stop_taking() {
  listener_ = nullptr;
  own().stopped_taking.store(1);
  ring();
}

void Session::give_back_untaken() {
  if (std::exchange(gave_back_untaken_, true)) return;
  // Either the server sees this, or we see that it has taken a request.
  own().took_back.store(1);
  const std::uint64_t taken = peer().requests.load();
  for (Channel* channel : channels_) {
    if (channel != nullptr) channel->on_taking_stopped(taken);
  }
}

std::uint16_t Session::enrol(Channel& channel) {
  require_spare_address_space();
  if (free_numbers_.empty()) {
    if (channels_.size() == kMaxChannels) {
      throw std::system_error(ENOMEM, std::generic_category(), "too many connections to one peer");
    }
    free_numbers_.reserve(std::bit_ceil(channels_.size() + 1));  // so that withdraw() cannot throw
    channels_.push_back(nullptr);
    free_numbers_.push_back(static_cast<std::uint16_t>(channels_.size() - 1));
  }
  const std::uint16_t number = free_numbers_.back();
  free_numbers_.pop_back();
  channels_[number] = &channel;
  return number;
}

void Session::withdraw(std::uint16_t number) {
  channels_[number] = nullptr;
  free_numbers_.push_back(number);
}

// Sleep and wake

void Session::notify(std::uint16_t peer_channel) {
  SessionSide& other = peer();
  const std::uint32_t word = peer_channel / 64U;
  other.ready[word].fetch_or(std::uint64_t{1} << peer_channel % 64);
  other.ready_groups.fetch_or(std::uint64_t{1} << word / kWordsPerGroup);
  if (other.armed.load() != 0 && other.armed.exchange(0) != 0) ring();
}

// If the socket is full, the peer has yet to wake for what is in it. After any other failure it
// would sleep for ever, so the session ends.
void Session::ring() const {
  const char wake_up = 0;
  if (syscall(SYS_sendto, socket_.get(), &wake_up, 1, MSG_NOSIGNAL, nullptr, 0) < 0 &&
      errno != EAGAIN) {
    shutdown(socket_.get(), SHUT_RDWR);
  }
}

bool Session::poll() {
  return own().ready_groups.load(std::memory_order_relaxed) != 0 && wake_ready_channels();
}

[[gnu::noinline]] bool Session::wake_ready_channels() {
  SessionSide& side = own();
  for (std::uint64_t groups = side.ready_groups.exchange(0); groups != 0; groups &= groups - 1) {
    const std::size_t first = kWordsPerGroup * static_cast<std::size_t>(std::countr_zero(groups));
    for (std::size_t word = first; word < first + kWordsPerGroup; ++word) {
      if (64 * word >= channels_.size() || side.ready[word].load() == 0) continue;
      for (std::uint64_t bits = side.ready[word].exchange(0); bits != 0; bits &= bits - 1) {
        const std::size_t number = 64 * word + static_cast<std::size_t>(std::countr_zero(bits));
        if (number < channels_.size() && channels_[number] != nullptr) {
          host_.context.progress.wake(*channels_[number]);
        }
      }
    }
  }
  return true;
}

void Session::arm() {
  own().armed.store(1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Session::disarm() { own().armed.store(0, std::memory_order_relaxed); }

}  // namespace dapl::soft::shm
