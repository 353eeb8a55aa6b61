#include "dapl/core/memory/rmr.hpp"

namespace dapl {

using transport::WindowScope;

void BindQueue::on_bind_ended(DAT_RMR_HANDLE rmr, std::uint32_t serial, bool succeeded) {
  const auto found = by_handle_.find(reinterpret_cast<std::uintptr_t>(rmr));
  if (found != by_handle_.end()) found->rmr.on_bind_ended(serial, succeeded);
}

void BindQueue::on_window_invalidated(std::uint32_t key) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) found->rmr.on_closed();
}

void BindQueue::release_windows() {
  while (!by_handle_.empty()) {
    Rmr& rmr = by_handle_.begin()->rmr;
    rmr.tied_ ? rmr.revoke() : rmr.leave_queue();
  }
}

Rmr::Rmr(Cell& cell, Pz& pz, WindowScope scope)
    : Object(cell),
      Unsettled(ia().settler()),
      pz_(&pz),
      scope_(scope),
      window_(pz.domain().create_window(scope)) {}

Rmr::~Rmr() { revoke(); }

support::Joined Rmr::join_queue() const {
  return support::Joined(queue_ != nullptr ? &queue_->lock() : nullptr);
}

DAT_RMR_PARAM Rmr::query() const {
  const auto joined = join_queue();
  return {.ia_handle = ia().public_handle(),
          .pz_handle = pz_.handle(),
          .lmr_triplet = binding_.range,
          .mem_priv = binding_.privileges,
          .rmr_context = key_,
          .rmr_scope = scope_ == WindowScope::Domain ? DAT_RMR_SCOPE_PZ : DAT_RMR_SCOPE_EP,
          .va_type = binding_.va_type};
}

void Rmr::require_bindable(const BindQueue& queue, const Binding& wanted) const {
  const DAT_RETURN other_zone = failure(DAT_PROTECTION_VIOLATION);
  require(queue.pz() == pz_.get(), other_zone, "the EP and the RMR are in different PZs");
  if (wanted.lmr == nullptr) return;
  const Lmr& lmr = *wanted.lmr;
  require(&lmr.pz() == pz_.get(), other_zone, "the LMR and the RMR are in different PZs");
  require(lmr.contains(wanted.range.virtual_address, wanted.range.segment_length), bad_argument(3),
          "the range is outside the LMR");
  require((wanted.privileges & ~kAllPrivileges) == 0, bad_argument(4), "unknown privileges");
  const transport::Access access = remote_access_of(wanted.privileges);
  require((access & transport::kRemoteRead) == 0 || lmr.allows(DAT_MEM_PRIV_LOCAL_READ_FLAG),
          failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ),
          "remote read needs an LMR with DAT_MEM_PRIV_LOCAL_READ_FLAG");
  require((access & ~transport::kRemoteRead) == 0 || lmr.allows(DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
          failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE),
          "remote write needs an LMR with DAT_MEM_PRIV_LOCAL_WRITE_FLAG");
  require(wanted.va_type == DAT_VA_TYPE_VA || wanted.va_type == DAT_VA_TYPE_ZB, bad_argument(5),
          "the address type must be DAT_VA_TYPE_VA or DAT_VA_TYPE_ZB");
  require(
      wanted.va_type == DAT_VA_TYPE_VA ||
          (scope_ == WindowScope::Endpoint && ia().info().zero_based),
      failure(DAT_MODEL_NOT_SUPPORTED),
      "a zero-based bind needs an RMR from dat_rmr_create_for_ep, on a device with zb_supported");
  require(!lmr.zero_based(), failure(DAT_MODEL_NOT_SUPPORTED),
          "an RMR cannot be bound to a zero-based LMR");
}

DAT_RETURN Rmr::bind(BindQueue& queue, const Binding& wanted, DAT_RMR_COOKIE cookie,
                     DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT& key) {
  const auto joined = join_queue();
  require_bindable(queue, wanted);
  // Earlier binds may have ended unseen. The peer may have closed the window, too, and Soft-RoCE
  // does not survive closing it twice.
  if (tied_ && (queue_ != &queue || scope_ == WindowScope::Endpoint)) queue_->catch_up();
  if (const DAT_RETURN refused = queue.admit_bind(flags)) return refused;
  ia().settler().settle();

  BindQueue::Work work{
      .rmr = handle(), .serial = ++ia().keys().last_bind_serial, .cookie = cookie, .flags = flags};
  if (!queue.running()) {
    key = key_;
    return queue.flush_bind(work);
  }
  // Queue pairs keep no order among them, so the other's bind could take effect after this one.
  if (tied_ && queue_ != &queue) revoke();
  if (!window_) window_ = pz_->domain().create_window(scope_);

  // The node is made now, since nothing may fail once the bind is posted.
  std::list<HeldRegion> held;
  held.push_back({work.serial, Use<Lmr>(wanted.lmr)});

  if (scope_ == WindowScope::Endpoint && binding_.lmr != nullptr) {
    if (const DAT_RETURN refused = queue.post_invalidate(key_)) return refused;
    forget_binding();
  }
  std::uint32_t new_key = 0;
  transport::Bind bind{};
  bind.window = window_.get();
  if (wanted.lmr != nullptr) {
    bind.region = &wanted.lmr->region();
    bind.address = wanted.range.virtual_address;
    bind.length = wanted.range.segment_length;
    bind.access = remote_access_of(wanted.privileges);
    bind.zero_based = wanted.va_type == DAT_VA_TYPE_ZB;
  }
  const bool changes_window = wanted.lmr != nullptr || binding_.lmr != nullptr;
  if (const DAT_RETURN refused = queue.post_bind(work, changes_window ? &bind : nullptr, new_key)) {
    return refused;
  }

  forget_binding();
  latest_serial_ = work.serial;
  held_regions_.splice(held_regions_.end(), held);
  enter_queue(queue);
  if (wanted.lmr != nullptr) {
    binding_ = wanted;
    binding_.range.lmr_context = wanted.lmr->region().local_key();
    in_ia_.key = by_key_.key = key_ = new_key;
    ia().keys().windows.insert(in_ia_);
    queue.by_key_.insert(by_key_);
  }
  key = key_;
  return DAT_SUCCESS;
}

void Rmr::on_bind_ended(std::uint32_t serial, bool succeeded) {
  if (held_regions_.empty()) return;
  const std::uint32_t age = latest_serial_ - serial;
  if (!succeeded) {
    if (age == 0) defer();
    return;
  }
  while (latest_serial_ - held_regions_.front().serial > age) held_regions_.pop_front();
  if (age != 0) return;
  window_->on_binds_done();
  tied_ = scope_ == WindowScope::Endpoint && binding_.lmr != nullptr;
}

void Rmr::on_closed() {
  forget_binding();
  tied_ = false;
  held_regions_.clear();
}

void Rmr::revoke() {
  const auto joined = join_queue();
  window_.reset();
  on_closed();
  leave_queue();
  in_ia_.unlink();
}

void Rmr::enter_queue(BindQueue& queue) {
  leave_queue();
  in_ia_.unlink();
  queue_ = &queue;
  by_handle_.key = reinterpret_cast<std::uintptr_t>(handle());
  queue.by_handle_.insert(by_handle_);
  tied_ = true;
}

void Rmr::leave_queue() {
  queue_ = nullptr;
  by_handle_.unlink();
  by_key_.unlink();
}

void Rmr::forget_binding() {
  by_key_.unlink();
  binding_ = {};
  key_ = 0;
}

DAT_LMR_TRIPLET Rmr::local_segment_of(Ia& ia, const DAT_RMR_TRIPLET& range) {
  const DAT_RETURN unwritable = failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
  const char* const needs_write = "the local region lacks DAT_MEM_PRIV_REMOTE_WRITE_FLAG";
  Keys& keys = ia.keys();
  if (const auto lmr = keys.remote.find(range.rmr_context); lmr != keys.remote.end()) {
    require(lmr->second->allows(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), unwritable, needs_write);
    return {range.virtual_address, range.segment_length, lmr->second->region().local_key()};
  }
  Binding binding;
  for (auto [entry, end] = keys.windows.equal_range(range.rmr_context); entry != end; ++entry) {
    const auto joined = entry->rmr.join_queue();
    if (entry->rmr.binding_.lmr != nullptr) binding = entry->rmr.binding_;
  }
  require(binding.lmr != nullptr, unwritable, "the local rmr_context is no LMR or bound RMR");
  require((binding.privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0, unwritable, needs_write);
  const std::uint64_t start = binding.va_type == DAT_VA_TYPE_ZB ? 0 : binding.range.virtual_address;
  require(
      lies_within(range.virtual_address, range.segment_length, start, binding.range.segment_length),
      bad_argument(2), "the local range is outside its RMR");
  return {range.virtual_address - start + binding.range.virtual_address, range.segment_length,
          binding.range.lmr_context};
}

}  // namespace dapl
