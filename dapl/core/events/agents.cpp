#include "dapl/core/events/agents.hpp"

#include "support/thread.hpp"

namespace dapl {

Agents::~Agents() {
  refuse_calls();
  join();
}

Agents::Prepared Agents::prepare(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  if (agent.proxy_agent_func == nullptr) return {};
  const std::lock_guard guard(mutex_);
  if (!refusing_ && !thread_.joinable()) {
    const support::BlockedSignals inherited_by_the_thread;
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "dapl-agents");
  }
  return {{cno, agent, nullptr}};
}

void Agents::call(Prepared& prepared, DAT_EVD_HANDLE evd) {
  prepared.front().evd = evd;
  const std::lock_guard guard(mutex_);
  due_.splice(due_.end(), prepared);
  changed_.notify_one();
}

void Agents::cancel(DAT_CNO_HANDLE cno) {
  const std::lock_guard guard(mutex_);
  due_.remove_if([cno](const Call& call) { return call.cno == cno; });
}

bool Agents::is_calling_thread() {
  const std::lock_guard guard(mutex_);
  return thread_.get_id() == std::this_thread::get_id();
}

void Agents::refuse_calls() {
  const std::lock_guard guard(mutex_);
  refusing_ = true;
  changed_.notify_one();
}

void Agents::join() {
  if (thread_.joinable()) thread_.join();
}

void Agents::run() {
  for (;;) {
    std::unique_lock guard(mutex_);
    changed_.wait(guard, [this] { return refusing_ || !due_.empty(); });
    if (refusing_) return;
    const Call call = due_.front();
    due_.pop_front();
    guard.unlock();
    call.agent.proxy_agent_func(call.agent.instance_data, call.evd);
  }
}

}  // namespace dapl
