// What a device shares with one service point of another: a socket, a file and a pidfd, however
// many connections there are. The socket carries descriptors once each way, and wake-ups.
// With a shared key, its check comes first: the client keeps its file until the server has passed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dapl/providers/soft/memory.hpp"
#include "dapl/providers/soft/shm/key_check.hpp"
#include "dapl/providers/soft/shm/local_socket.hpp"
#include "dapl/providers/soft/shm/peer_files.hpp"
#include "dapl/providers/soft/shm/revocation.hpp"
#include "dapl/providers/soft/shm/roster.hpp"

namespace dapl::soft::shm {

class Session;
struct SessionTag;

// What the sessions of one device have in common.
struct Host {
  Host(const FabricContext& context, Memory& memory);

  FabricContext context;
  Memory& memory;
  // Only a peer that may copy to and from this process can tell it. 0 with DAPL_SOFT_CMA=0.
  std::uint64_t secret;
  TaggedList<Session, SessionTag> sessions;
  support::Timer roll_call;  // runs while some session has no pidfd
};

// Its connections own it. So does a server's session itself, until the client goes. It needs the
// IA's lock, unless a call says otherwise.
class Session final : public TaggedHook<SessionTag>, public std::enable_shared_from_this<Session> {
 public:
  // `address` is the service point's. A session with a `listener` is the server's.
  Session(Host& host, support::Descriptor socket, pid_t peer, const support::SocketAddress& address,
          transport::ListenerObserver* listener);
  ~Session();

  void keep_until_ended() { self_ = shared_from_this(); }
  // Every connection hears of it. May destroy the session.
  void end(std::string_view cause);

  // Ends it if it has no pidfd and the peer has died. May destroy the session.
  void look_for_peer();

  // Whether this is a client's session through which requests still reach `address`.
  bool leads_to(const support::SocketAddress& address);
  // The server takes no more requests, if it listened at `port`. May destroy the session.
  void stop_listening(std::uint16_t port);

  // Cancels those of the peer's copies, and returns whether there were none.
  bool cancel_copies(const Revocation& revocation);
  // What has become of them. It releases the IA's lock while it looks, so keep a share of it.
  Copies look_at_copies(const Revocation& revocation, support::Clock::duration waited);
  // Both, for one connection that has closed. It keeps the lock.
  Copies end_copy(Copier& copier, support::Clock::duration waited);
  bool peer_is_copying(const PageRange& in_file) const;

  // For its connections

  Host& host() const { return host_; }
  Role role() const { return role_; }
  const support::SocketAddress& address() const { return address_; }
  support::SocketAddress peer_address() const;
  PeerFiles& peer_files() { return peer_files_; }
  Roster& roster() { return roster_; }
  int file() const { return file_.get(); }

  // The place in the file of the client's next connection, and the call that shows it to the
  // server.
  std::uint64_t next_serial() const { return requests_; }
  void announce_request();
  // Wakes the connection that the peer has given this number and bell. Returns whether that
  // takes its service thread. Neither needs a lock.
  bool notify(std::uint16_t number, BellBit bell) const;
  BellMemory* peer_bell(BellBit bell) const {
    return bell.exists() ? &peer().bells[bell.bell] : nullptr;
  }

  // The server's, once its program accepts this peer. Until they arrive, the rings carry
  // everything.
  void send_keys();
  // If so, the connections are woken when they have arrived. It needs no lock.
  bool keys_on_their_way() const;

 private:
  SessionSide& own() const { return memory_.as<SessionMemory>()->sides[role_]; }
  SessionSide& peer() const { return memory_.as<SessionMemory>()->sides[opposite(role_)]; }

  bool check_key();
  void send_file();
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
  std::optional<PeerProcess> copying_process() const;
  void warn_if_long(support::Clock::duration waited);
  void ring() const;

  PeerFiles peer_files_;
  Host& host_;
  Role role_;
  Mapping memory_;
  Roster roster_;
  support::SocketAddress address_;
  transport::ListenerObserver* listener_;
  std::uint64_t requests_ = 0;  // announced, or taken
  bool holds_lock_ = false;
  bool sent_keys_ = false;
  bool took_descriptors_ = false;
  std::atomic<bool> awaits_descriptors_{true};  // until it took them, or ended
  std::atomic<bool> checks_key_{false};         // which a wake-up would disturb
  bool warned_ = false;
  bool gave_back_untaken_ = false;
  pid_t peer_id_;
  support::Descriptor socket_;
  std::optional<KeyCheck> key_check_;
  support::Descriptor peer_exit_;
  support::Descriptor file_;
  std::uint64_t file_size_ = 0;  // the client's; under `ulimit -f` its places run out
  std::optional<support::Watch> socket_watch_;  // empty once ended
  std::optional<support::Watch> exit_watch_;
  support::Task next_turn_;
  support::Timer resend_keys_;
  std::chrono::milliseconds resend_pause_{1};
  std::shared_ptr<Session> self_;
};

}  // namespace dapl::soft::shm
