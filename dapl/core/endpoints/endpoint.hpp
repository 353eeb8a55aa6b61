// An endpoint: two work queues and, at most, one connection at a time.
//
// endpoint.cpp makes and changes it, endpoint_connection.cpp connects and disconnects it,
// endpoint_post.* accepts its work, and endpoint_completion.cpp ends that work.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "dapl/core/endpoints/endpoint_config.hpp"
#include "dapl/core/endpoints/endpoint_state.hpp"
#include "dapl/core/endpoints/handshake.hpp"
#include "dapl/core/events/evd.hpp"
#include "dapl/core/memory/rmr.hpp"

namespace dapl {

class DatagramPeer;

// Whether the end of some work left an event, and whom that wakes.
enum class Ended : std::uint8_t {
  Quietly,
  Loudly,    // any waiter, but for one that wants solicited messages
  Urgently,  // any waiter
};

// The arguments that every post has.
struct Post {
  DAT_COUNT count;
  const DAT_LMR_TRIPLET* segments;
  DAT_DTO_COOKIE cookie;
  DAT_COMPLETION_FLAGS flags;
};

class Endpoint final : public Object,
                       private Unsettled,
                       private EventOrder::Member,
                       private transport::ConnectionObserver {
 public:
  static constexpr Kind kKind = Kind::Ep;

  // `config` has been validated.
  Endpoint(Cell& cell, const EndpointConfig& config);
  ~Endpoint() override;

  DAT_EP_PARAM query();
  void modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& parameters);
  void reset();
  // Throws while a service point or a request holds the endpoint.
  void require_freeable() const;

  const EndpointState& state() const { return state_; }
  Pz* pz() const { return pz_.get(); }
  bool datagram() const { return config_.datagram(); }

  // Connections

  void reserve() { state_.advance(Stimulus::Reserve); }
  void on_request() { state_.advance(Stimulus::Request); }
  void release() { state_.advance(Stimulus::Release); }
  void connect(const Destination& peer, DAT_TIMEOUT timeout, transport::PrivateData data);
  // Takes `connection` unless it throws.
  void accept(std::unique_ptr<transport::Connection>& connection, transport::PrivateData request,
              transport::PrivateData reply);
  void disconnect(DAT_CLOSE_FLAGS flags);
  const Destination& peer() const { return peer_; }
  void on_pair_failed(std::string_view cause);
  void post_connection_event(int number, PrivateBytes* data,
                             const DAT_IB_EXTENSION_EVENT_DATA& extension = {});
  // Returns whether `context` named one of this datagram endpoint's handshakes.
  bool free_datagram_peer(std::uint64_t context);

  // Posting

  // `request` holds what is particular to the opcode; `remote` is for those that address the peer.
  template <transport::Opcode kOpcode>
  DAT_RETURN post_request(transport::Request& request, const Post& post,
                          const DAT_RMR_TRIPLET* remote);
  DAT_RETURN post_receive(const Post& post);

  // The shortcut for one segment: where the tests say yes, the submit does the rest.
  template <transport::Opcode kOpcode>
  [[gnu::always_inline]] bool is_plain_request(const DAT_LMR_TRIPLET& segment,
                                               const DAT_RMR_TRIPLET* remote) const;
  [[gnu::always_inline]] bool has_plain_request_flags(unsigned flags) const;
  template <transport::Opcode kOpcode>
  [[gnu::always_inline]] DAT_RETURN submit_request(transport::Request& request,
                                                   DAT_DTO_COOKIE cookie, unsigned flags);
  [[gnu::always_inline]] bool is_plain_receive(const DAT_LMR_TRIPLET& segment,
                                               unsigned flags) const;
  [[gnu::always_inline]] DAT_RETURN submit_receive(const transport::Segment* segments,
                                                   std::uint32_t count, std::uint32_t length,
                                                   DAT_DTO_COOKIE cookie, unsigned flags);

  // Checks state, flags and room. After it, a request goes to the device, or is flushed if
  // stopped().
  DAT_RETURN admit_request(transport::Opcode opcode, DAT_COMPLETION_FLAGS flags);
  bool stopped() const { return stopped_; }

  struct BindWork {
    DAT_RMR_HANDLE rmr;
    std::uint32_t serial;
    DAT_RMR_COOKIE cookie;
    DAT_COMPLETION_FLAGS flags;
  };
  // With no `bind`, the work only completes in its turn.
  DAT_RETURN post_bind(const BindWork& work, transport::Bind* bind, std::uint32_t& key);
  DAT_RETURN flush_bind(const BindWork& work);
  DAT_RETURN post_invalidate(std::uint32_t key);
  void adopt_window(Rmr& rmr) { windows_.push_back(rmr); }

  // Completing

  Ended complete(Slot& slot, const transport::Completion& completion);
  // As complete, for a slot of `srq`.
  Ended complete_shared(const Slot& slot, const transport::Completion& completion,
                        DAT_SRQ_HANDLE srq);
  // Takes in the completions of both queues. The connection may end in it.
  void catch_up();
  // Suppressed requests at the end of the queue have no completion of their own; this asks for one.
  void confirm_requests();
  bool requests_idle() const { return requests_.empty(); }
  DAT_COUNT receives_held() const { return static_cast<DAT_COUNT>(receives_.size()); }
  void set_watermarks(DAT_COUNT soft, DAT_COUNT hard);

  // Counts one operation at `counter` and its bytes at the next, as DAT_EP_COUNTERS pairs them.
  void count(DAT_EP_COUNTERS counter, std::uint32_t bytes) {
    ++counters[counter];
    counters[static_cast<std::size_t>(counter) + 1] += bytes;
  }
  std::array<std::uint64_t, DCNT_EP_ALL_COUNTERS> counters{};

 private:
  static constexpr std::uint32_t kNoWatermark = UINT32_MAX;

  // How a connection ends. Noted where it is seen, and acted on in settle().
  enum class Outcome : std::uint8_t {
    None,
    Disconnected,
    Broken,
    PeerRejected,
    Unreachable,
    TimedOut
  };

  void configure(const EndpointConfig& config);
  void install_pair(std::unique_ptr<transport::QueuePair> pair);
  void discard_pair();
  void update_open_rings();

  void require_ready() const;
  template <typename Start>
  void start_handshake(Stimulus stimulus, Start start);
  void release_held_receives();
  void establish(transport::PrivateData reply);
  void note(Outcome outcome);
  void note_peer_disconnect();
  void on_timer();
  void drain_or_end();
  void end_connection(Outcome outcome);
  void stop_traffic();
  void close_connection();
  void finish(DAT_EVENT_NUMBER number);
  DAT_EVENT_NUMBER event_number_of(Outcome outcome) const;
  void update_sweeping();

  void settle() override;
  void on_turn_to_end() override { ia().defer(*this); }
  void on_established(transport::PrivateData reply) override { establish(reply); }
  void on_ended(transport::Ending ending, std::string_view cause,
                transport::PrivateData reply) override;

  template <transport::Opcode kOpcode>
  DAT_RETURN aim(transport::Request& request, Gathered& local, const DAT_RMR_TRIPLET* remote) const;
  template <transport::Opcode kOpcode>
  Slot& prepare_request(DAT_DTO_COOKIE cookie, unsigned flags);
  DAT_RETURN admit_flags(DAT_COMPLETION_FLAGS flags, unsigned plain) const;
  DAT_RETURN make_room(const CookieRing& ring, Evd& evd);
  DAT_RETURN admit_receive(DAT_COMPLETION_FLAGS flags);
  DAT_RETURN post_control(Slot& slot, transport::Opcode opcode, std::uint32_t key);
  Slot& prepare_bind(const BindWork& work);
  void check_watermarks(std::uint32_t held);

  void note_completion(const Slot& slot, const transport::Completion& completion);
  Ended report(Evd& evd, const Slot& slot, const transport::Completion& completion,
               DAT_SRQ_HANDLE srq = nullptr);
  void describe_receive(const transport::Completion& completion,
                        DAT_DTO_COMPLETION_EVENT_DATA& transfer);
  void collect(Drain how_far);
  DAT_RETURN flush_at_once(Evd& evd, const Slot& slot);
  void flush_work();
  void flush_ring(CookieRing& ring, Evd* evd);

  // What posting reads comes first.
  CookieRing requests_;
  CookieRing receives_;
  Use<Pz> pz_;
  std::unique_ptr<transport::QueuePair> pair_;
  std::uint32_t request_segments_ = 0;
  std::uint32_t receive_segments_ = 0;
  // The flags that a post may carry without further checks.
  unsigned plain_request_flags_ = 0;
  unsigned plain_receive_flags_ = 0;
  // The pair has receives, and was then stopped.
  bool started_ = false;
  bool stopped_ = false;
  EndpointState state_;

  EndpointConfig config_;
  Evd::Feed receive_evd_;
  Evd::Feed request_evd_;
  Use<Evd> connect_evd_;
  Use<Srq> srq_;
  // Receives reach the device only with the connection, so that dat_ep_modify can replace the pair.
  std::vector<transport::Segment> held_segments_;
  HookedList<Rmr, BoundThroughEndpoint> windows_;
  std::uint32_t soft_watermark_ = kNoWatermark;
  std::uint32_t hard_watermark_ = kNoWatermark;

  std::unique_ptr<transport::Connection> connection_;
  Destination peer_;
  DAT_PORT_QUAL local_port_ = 0;
  DAT_PORT_QUAL remote_port_ = 0;
  Outcome outcome_ = Outcome::None;
  bool work_failed_ = false;
  bool request_lost_ = false;
  bool sweeping_ = false;
  support::Timer timer_;
  support::Clock::duration drain_interval_{};
  DAT_COMM comm_;
  PrivateBytes reply_;

  std::unordered_map<std::uint64_t, std::unique_ptr<DatagramPeer>> datagram_peers_;
  std::uint64_t last_datagram_peer_ = 0;
};

}  // namespace dapl
