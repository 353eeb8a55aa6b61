#include "dapl/core/endpoints/endpoint_state.hpp"

#include <algorithm>

#include "dapl/transport/error.hpp"

namespace dapl {
namespace {

constexpr DAT_EP_STATE kUnconnected = DAT_EP_STATE_UNCONNECTED;
constexpr DAT_EP_STATE kReserved = DAT_EP_STATE_RESERVED;
constexpr DAT_EP_STATE kPassive = DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
constexpr DAT_EP_STATE kTentative = DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
constexpr DAT_EP_STATE kConnecting = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
constexpr DAT_EP_STATE kAccepting = DAT_EP_STATE_COMPLETION_PENDING;
constexpr DAT_EP_STATE kConnected = DAT_EP_STATE_CONNECTED;
constexpr DAT_EP_STATE kDraining = DAT_EP_STATE_DISCONNECT_PENDING;
constexpr DAT_EP_STATE kDisconnected = DAT_EP_STATE_DISCONNECTED;

struct Transition {
  DAT_EP_STATE from;
  Stimulus on;
  DAT_EP_STATE to;
};

// clang-format off
constexpr Transition kTransitions[] = {
    {kUnconnected,  Stimulus::Connect,   kConnecting},
    {kUnconnected,  Stimulus::Reserve,   kReserved},
    {kUnconnected,  Stimulus::Request,   kTentative},  // made by the provider for that request
    {kUnconnected,  Stimulus::Accept,    kAccepting},
    {kUnconnected,  Stimulus::Reset,     kUnconnected},
    {kReserved,     Stimulus::Request,   kPassive},
    {kReserved,     Stimulus::Release,   kUnconnected},
    {kPassive,      Stimulus::Accept,    kAccepting},
    {kPassive,      Stimulus::Release,   kUnconnected},
    {kTentative,    Stimulus::Accept,    kAccepting},
    {kTentative,    Stimulus::Release,   kUnconnected},
    {kConnecting,   Stimulus::Establish, kConnected},
    {kConnecting,   Stimulus::End,       kDisconnected},
    {kAccepting,    Stimulus::Establish, kConnected},
    {kAccepting,    Stimulus::End,       kDisconnected},
    {kConnected,    Stimulus::Drain,     kDraining},
    {kConnected,    Stimulus::End,       kDisconnected},
    {kDraining,     Stimulus::End,       kDisconnected},
    {kDisconnected, Stimulus::Reset,     kUnconnected},
};

struct StateName {
  DAT_EP_STATE state;
  DAT_RETURN_SUBTYPE subtype;
  const char* name;
};

constexpr StateName kStateNames[] = {
    {kUnconnected,  DAT_INVALID_STATE_EP_UNCONNECTED,     "UNCONNECTED"},
    {kReserved,     DAT_INVALID_STATE_EP_RESERVED,        "RESERVED"},
    {kPassive,      DAT_INVALID_STATE_EP_PASSCONNPENDING, "PASSIVE_CONNECTION_PENDING"},
    {kTentative,    DAT_INVALID_STATE_EP_TENTCONNPENDING, "TENTATIVE_CONNECTION_PENDING"},
    {kConnecting,   DAT_INVALID_STATE_EP_ACTCONNPENDING,  "ACTIVE_CONNECTION_PENDING"},
    {kAccepting,    DAT_INVALID_STATE_EP_COMPLPENDING,    "COMPLETION_PENDING"},
    {kConnected,    DAT_INVALID_STATE_EP_CONNECTED,       "CONNECTED"},
    {kDraining,     DAT_INVALID_STATE_EP_DISCPENDING,     "DISCONNECT_PENDING"},
    {kDisconnected, DAT_INVALID_STATE_EP_DISCONNECTED,    "DISCONNECTED"},
};
// clang-format on

const Transition* transition_of(DAT_EP_STATE from, Stimulus on) {
  const auto* found = std::ranges::find_if(
      kTransitions, [&](const Transition& row) { return row.from == from && row.on == on; });
  return found == std::end(kTransitions) ? nullptr : found;
}

const StateName& row_of(DAT_EP_STATE state) {
  return *std::ranges::find(kStateNames, state, &StateName::state);
}

}  // namespace

bool EndpointState::allows(Stimulus stimulus) const {
  return transition_of(state_, stimulus) != nullptr;
}

void EndpointState::require(Stimulus stimulus) const {
  if (!allows(stimulus)) refuse_call();
}

void EndpointState::advance(Stimulus stimulus) {
  const Transition* row = transition_of(state_, stimulus);
  if (row == nullptr) refuse_call();
  state_ = row->to;
}

DAT_RETURN EndpointState::refusal() const {
  return failure(DAT_INVALID_STATE, row_of(state_).subtype);
}

const char* EndpointState::name() const { return row_of(state_).name; }

void EndpointState::refuse_call() const {
  throw Error(refusal(), "not possible while the EP is {}{}", name(),
              state_ == kDisconnected ? "; call dat_ep_reset first" : "");
}

}  // namespace dapl
