// What a device shares with one service point of another: a socket, a file and a pidfd, however
// many connections there are. The socket carries descriptors once each way, and wake-ups.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dapl/providers/soft/memory.hpp"
#include "dapl/providers/soft/shm/local_socket.hpp"
#include "dapl/providers/soft/shm/peer_memory.hpp"

namespace dapl::soft::shm {

class Channel;
class Session;
struct SessionTag;
struct UntrimmedTag;

// What the sessions of one device have in common.
struct Host {
  Host(const FabricContext& context, Memory& memory);

  // Has the pages of the channel's streams given back once it idles.
  void trim_later(Channel& channel);

  FabricContext context;
  Memory& memory;
  // Only a peer that may copy to and from this process can tell it. 0 with DAPL_SOFT_CMA=0.
  std::uint64_t secret;
  TaggedList<Session, SessionTag> sessions;
  TaggedList<Channel, UntrimmedTag> untrimmed;
  support::Timer trim_timer;
  support::Timer roll_call;  // runs while some session has no pidfd
};

// Its channels own it. So does a server's session itself, until the client goes.
class Session final : public Source,
                      public TaggedHook<SessionTag>,
                      public std::enable_shared_from_this<Session> {
 public:
  // `address` is the service point's. A session with a `listener` is the server's.
  Session(Host& host, support::Descriptor socket, pid_t peer, const support::SocketAddress& address,
          transport::ListenerObserver* listener);
  ~Session();

  void keep_until_ended() { self_ = shared_from_this(); }
  // Every channel hears of it. May destroy the session.
  void end(std::string_view cause);

  // Ends it if it has no pidfd and the peer has died. May destroy the session.
  void look_for_peer();

  // Whether this is a client's session through which requests still reach `address`.
  bool leads_to(const support::SocketAddress& address) const;
  // The server takes no more requests, if it listened at `port`. May destroy the session.
  void stop_listening(std::uint16_t port);

  // See cancel_copy().
  bool revoke(std::uint64_t bits, std::uint64_t value);
  bool peer_is_copying(const PageRange& in_file) const;

  // For its channels

  Host& host() const { return host_; }
  Role role() const { return role_; }
  const support::SocketAddress& address() const { return address_; }
  support::SocketAddress peer_address() const;
  PeerMemory& peer_memory() { return peer_memory_; }
  int file() const { return file_.get(); }

  // The place in the file of the client's next channel, and the call that shows it to the server.
  std::uint64_t next_serial() const { return requests_; }
  void announce_request();
  // Returns the channel's number.
  std::uint16_t enrol(Channel& channel);
  void withdraw(std::uint16_t number);
  void notify(std::uint16_t peer_channel);

  // The server's, once its program accepts this peer. Until they arrive, the rings carry
  // everything.
  void send_keys();
  // If so, the channels are woken when they have arrived.
  bool keys_on_their_way() const;

  bool poll() override;
  void arm() override;
  void disarm() override;

 private:
  SessionSide& own() const { return memory_.as<SessionMemory>()->sides[role_]; }
  SessionSide& peer() const { return memory_.as<SessionMemory>()->sides[opposite(role_)]; }

  void map_file();
  void await_roll_call() const;
  void send_with_keys(std::vector<int> descriptors);
  void take_descriptors(Received& received);
  void take_keys(support::Descriptor keys, support::Descriptor pages);
  void on_socket();
  void take_requests();
  void take_request();
  void stop_taking();
  void give_back_untaken();
  bool wake_ready_channels();
  void ring() const;

  Host& host_;
  Role role_;
  Mapping memory_;
  std::vector<Channel*> channels_;  // by number; null where free
  std::vector<std::uint16_t> free_numbers_;
  PeerMemory peer_memory_;
  support::SocketAddress address_;
  transport::ListenerObserver* listener_;
  std::uint64_t requests_ = 0;  // announced, or taken
  bool holds_lock_ = false;
  bool sent_keys_ = false;
  bool took_descriptors_ = false;
  bool gave_back_untaken_ = false;
  pid_t peer_id_;
  support::Descriptor socket_;
  support::Descriptor peer_exit_;
  support::Descriptor file_;
  std::uint64_t file_size_ = 0;  // the client's; under `ulimit -f` its places run out
  std::optional<support::Watch> socket_watch_;  // empty once ended
  std::optional<support::Watch> exit_watch_;
  support::Task more_requests_;
  support::Timer resend_keys_;
  std::chrono::milliseconds resend_pause_{1};
  std::shared_ptr<Session> self_;
};

}  // namespace dapl::soft::shm
