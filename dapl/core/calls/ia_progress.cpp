// What an IA does without being asked: deferred work, proxy agents and async events.
#include <bit>

#include "dapl/core/endpoints/endpoint.hpp"
#include "dapl/core/endpoints/srq.hpp"
#include "dapl/core/events/evd.hpp"
#include "dapl/core/objects/ia.hpp"
#include "support/thread.hpp"

namespace dapl {
namespace {

constexpr auto kSweepInterval = std::chrono::milliseconds(500);

}  // namespace

void Ia::defer(Unsettled& work) {
  if (!work.is_linked()) unsettled_.push_back(work);
  settling_.schedule();
}

void Ia::settle_all() {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  while (!unsettled_.empty()) {
    Unsettled& work = unsettled_.front();
    work.unlink();
    work.settle();
  }
}

void Ia::catch_up() {
  for (Object& evd : family(Kind::Evd).members) static_cast<Evd&>(evd).collect(Drain::Outstanding);
  settle();
}

void Ia::keep_sweeping(bool wanted) {
  wanted ? ++sweep_wishes_ : --sweep_wishes_;
  if (wanted && !sweeping_.running()) sweeping_.start(kSweepInterval);
}

void Ia::sweep() {
  if (sweep_wishes_ == 0) return;
  sweeping_.start(kSweepInterval);
  for (Object& evd : family(Kind::Evd).members) static_cast<Evd&>(evd).collect_if_neglected();
}

void Ia::make_room_for_agent() {
  const std::size_t most_calls = agent_calls_.size() + family(Kind::Cno).size + 1;
  agent_calls_.reserve(std::bit_ceil(most_calls));
}

void Ia::call_agent(const Cno& cno, DAT_OS_WAIT_PROXY_AGENT agent, DAT_EVD_HANDLE evd) {
  if (closing_) return;
  agent_calls_.push_back({&cno, agent, evd});
  calling_agents_.schedule();
}

void Ia::cancel_agent_calls(const Cno& cno) {
  for (AgentCall& call : agent_calls_) {
    if (call.cno == &cno) call.cno = nullptr;
  }
}

void Ia::run_agents() {
  if (closing_) return;
  const Busy busy(*this);
  const std::size_t due = agent_calls_.size();
  for (std::size_t next = 0; next < due && !closing_; ++next) {
    const auto [cno, agent, evd] = agent_calls_[next];
    if (cno == nullptr) continue;
    const support::Unlocked released(lock());
    agent.proxy_agent_func(agent.instance_data, evd);
  }
  if (closing_) return;
  agent_calls_.erase(agent_calls_.begin(), agent_calls_.begin() + static_cast<std::ptrdiff_t>(due));
}

void Ia::post_async(DAT_EVENT_NUMBER number, DAT_HANDLE about, DAT_COUNT reason) {
  count(DCNT_IA_ASYNC_ERROR);
  if (async_evd_ == nullptr) return;
  DAT_EVENT event{};
  event.event_number = number;
  event.event_data.asynch_error_event_data = {.dat_handle = about, .reason = reason};
  // Programs give this EVD a handful of places, yet every endpoint of an SRQ ends with an event.
  const std::uint32_t slack = family(Kind::Srq).size == 0 ? 0 : family(Kind::Ep).size;
  const bool posted = async_evd_->try_post(event, slack);
  if (!posted && !async_overflowed_ && number != DAT_ASYNC_ERROR_EP_BROKEN) {
    support::log_warning("{}: the async EVD is full, so events are lost until the program reads it",
                         entry_.info.ia_name);
  }
  async_overflowed_ = !posted;
}

void Ia::on_queue_pair_failed(std::uint32_t number, std::string_view cause) {
  count(DCNT_IA_ASYNC_QP_ERROR);
  if (const auto found = index.queue_pairs.find(number); found != index.queue_pairs.end()) {
    found->second->on_pair_failed(cause);
  }
}

void Ia::on_shared_queue_low(const transport::SharedReceiveQueue& queue) {
  for (Object& object : family(Kind::Srq).members) {
    if (auto& srq = static_cast<Srq&>(object); &srq.queue() == &queue) srq.report_low();
  }
}

void Ia::on_shared_queue_failed(const transport::SharedReceiveQueue& queue,
                                std::string_view cause) {
  support::log_cause("{}: an SRQ failed: {}", entry_.info.ia_name, cause);
  for (Object& object : family(Kind::Srq).members) {
    if (auto& srq = static_cast<Srq&>(object); &srq.queue() == &queue) srq.report_failure();
  }
}

void Ia::on_completion_queue_failed(const transport::CompletionQueue& queue,
                                    std::string_view cause) {
  count(DCNT_IA_ASYNC_CQ_ERROR);
  support::log_cause("{}: an EVD's completion queue failed: {}", entry_.info.ia_name, cause);
  for (Object& evd : family(Kind::Evd).members) {
    if (static_cast<Evd&>(evd).queue() == &queue) {
      post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, evd.handle(), DAT_EVD_OTHER_ERROR);
    }
  }
}

void Ia::on_port_lost(std::string_view cause) {
  support::log_cause("{}: {}", entry_.info.ia_name, cause);
  post_async(DAT_ASYNC_ERROR_IA_CATASTROPHIC, public_handle(), DAT_IA_CATASTROPHIC_ERROR);
}

// DAT has no event for a port that comes back; the one for a path that does is the nearest.
void Ia::on_port_restored() {
  support::log_cause("{}: the port is active again", entry_.info.ia_name);
  post_async(DAT_HA_UP_TO_MULTI_PATH, public_handle(), DAT_IA_OTHER_ERROR);
}

}  // namespace dapl
