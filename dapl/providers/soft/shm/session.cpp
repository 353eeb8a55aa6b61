#include "dapl/providers/soft/shm/session.hpp"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <system_error>

#include "dapl/providers/soft/shm/channel.hpp"
#include "dapl/providers/soft/shm/local_socket.hpp"
#include "dapl/providers/soft/shm/revocation.hpp"

namespace dapl::soft::shm {
namespace {

// Some milliseconds: waking a session costs a system call, where waking a channel does not.
constexpr std::uint32_t kSessionPatience = 1U << 20;
constexpr std::chrono::milliseconds kTrimInterval{250};
constexpr unsigned kRequestsPerTurn = 32;
constexpr std::string_view kPeerGone = "the peer process ended without disconnecting";

}  // namespace

Host::Host(const FabricContext& context, Memory& memory)
    : context(context),
      memory(memory),
      copies_across(context.settings.number("DAPL_SOFT_CMA") != 0),
      trim_timer(context.loop, [this] {
        for (auto next = untrimmed.begin(); next != untrimmed.end();) {
          next = next->trim() ? untrimmed.erase(next) : std::next(next);
        }
        if (!untrimmed.empty()) trim_timer.start(kTrimInterval);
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
      more_requests_(host.context.loop, [this] { on_socket(); }) {
  // A child of the peer can keep the socket open. Without a pidfd, that hides the peer's death.
  peer_exit_ = support::Descriptor(static_cast<int>(syscall(SYS_pidfd_open, peer, 0)));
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
    file_ = create_sealed_memory("dapl-session", file_size_);
    greet();
  }
  host_.sessions.push_back(*this);
}

Session::~Session() { shutdown(socket_.get(), SHUT_RDWR); }

void Session::greet() {
  memory_ = Mapping(file_.get(), sizeof(SessionMemory), PROT_READ | PROT_WRITE);
  SessionSide& side = own();
  side.process = getpid();
  side.peer_process = peer_id_;
  side.mapped_at = reinterpret_cast<std::uintptr_t>(memory_.as<SessionMemory>());
  side.observes = can_observe(peer_id_) ? 1 : 0;
  side.copies_across = host_.copies_across ? 1 : 0;
  std::memcpy(side.address.data(), host_.context.address.get(), host_.context.address.size());
  side.armed.store(1);

  std::vector<int> descriptors{file_.get(), host_.memory.keys.descriptor()};
  if (host_.memory.shared_pages) descriptors.push_back(host_.memory.shared_pages->descriptor());
  send_descriptors(socket_.get(), descriptors);
}

bool Session::take_greeting() {
  std::vector<support::Descriptor> received = receive_descriptors(socket_.get());
  if (received.empty()) return false;
  received.resize(3);
  Mapping keys(received[1].get(), sizeof(PublishedKeys), PROT_READ);
  if (role_ == kServer) {
    file_ = std::move(received[0]);
    greet();
  }
  peer_keys_ = std::move(keys);

  // The peer revokes a copy by watching our thread, so both must mean the same by an id.
  const SessionSide& other = peer();
  if (other.observes == 0 || other.process != peer_id_ || other.peer_process != getpid())
    return true;
  peer_memory_.open(*peer_keys_.as<PublishedKeys>(), *memory_.as<SessionMemory>(), role_, peer_id_);
  if (host_.copies_across && other.copies_across != 0) peer_memory_.probe();
  peer_memory_.open_shared_pages(std::move(received[2]));
  return true;
}

void Session::on_socket() {
  const std::shared_ptr<Session> alive = shared_from_this();
  try {
    if (!peer_keys_ && !take_greeting()) return;
    std::array<char, 512> rings;
    const ssize_t size = recv(socket_.get(), rings.data(), rings.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return end(kPeerGone);
    if (role_ == kServer) take_requests();
    host_.context.progress.wake(*this);
  } catch (const std::system_error& error) {
    const bool peer_left =
        error.code() == std::errc::connection_reset || error.code() == std::errc::broken_pipe;
    if (role_ == kServer && !peer_left) support::log_warning("dropped a peer: {}", error.what());
    end(error.what());
  } catch (const std::exception& error) {
    end(error.what());
  }
}

void Session::end(std::string_view cause) {
  const std::shared_ptr<Session> alive = shared_from_this();
  socket_watch_.reset();
  exit_watch_.reset();
  more_requests_.cancel();
  shutdown(socket_.get(), SHUT_RDWR);
  for (Channel* channel : channels_) {
    if (channel != nullptr) channel->on_session_ended(cause);
  }
  self_.reset();
}

bool Session::leads_to(const support::SocketAddress& address) const {
  return role_ == kClient && address.port() == address_.port() && address.same_host(address_) &&
         socket_watch_ && channel_offset(requests_ + 1) <= file_size_ &&
         peer().stopped_listening.load() == 0 &&
         (!peer_keys_ || peer_keys_.as<PublishedKeys>()->owner_lives());
}

void Session::stop_listening(std::uint16_t port) {
  if (listener_ == nullptr || port != address_.port()) return;
  listener_ = nullptr;
  if (!memory_) return end({});
  own().stopped_listening.store(1);
}

bool Session::revoke(std::uint64_t bits, std::uint64_t value) {
  return !memory_ || cancel_copy(peer().copier, {peer_id_, peer_exit_.get()}, bits, value);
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
  for (unsigned taken = 0; requests_ < announced; ++taken) {
    if (taken == kRequestsPerTurn) return more_requests_.schedule();
    take_request(requests_++);
  }
}

void Session::take_request(std::uint64_t serial) {
  transport::IncomingRequest request{};
  std::array<std::byte, kPrivateDataLimit> data;
  // A shortage costs this request, and not the connections that the session has already.
  const auto refuse = [&](const std::exception& error) {
    support::log_warning("refused a connection: {}", error.what());
    notify(Channel::refuse_unmapped(file_.get(), serial));
  };
  try {
    auto channel = std::make_unique<Channel>(shared_from_this(), serial);
    request.data = channel->read_request(data);
    if (listener_ == nullptr || channel->abandoned()) return;
    request.connection = std::move(channel);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::not_enough_memory) throw;
    return refuse(error);
  } catch (const std::bad_alloc& error) {
    return refuse(error);
  }
  listener_->on_request(request);
}

std::uint32_t Session::enrol(Channel& channel) {
  if (free_numbers_.empty()) {
    if (channels_.size() == kMaxChannels) {
      throw std::system_error(ENOMEM, std::generic_category(), "too many connections to one peer");
    }
    free_numbers_.reserve(std::bit_ceil(channels_.size() + 1));  // so that withdraw() cannot throw
    channels_.push_back(nullptr);
    free_numbers_.push_back(static_cast<std::uint32_t>(channels_.size() - 1));
  }
  const std::uint32_t number = free_numbers_.back();
  free_numbers_.pop_back();
  channels_[number] = &channel;
  return number;
}

void Session::withdraw(std::uint32_t number) {
  channels_[number] = nullptr;
  free_numbers_.push_back(number);
}

// Sleep and wake

void Session::notify(std::uint32_t peer_channel) {
  SessionSide& other = peer();
  const std::uint32_t word = peer_channel % kMaxChannels / 64;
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
