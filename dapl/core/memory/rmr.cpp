#include "dapl/core/memory/rmr.hpp"

#include "dapl/core/endpoints/endpoint.hpp"

namespace dapl {

using transport::WindowScope;

Rmr::Rmr(Cell& cell, Pz& pz, WindowScope scope)
    : Object(cell), pz_(&pz), scope_(scope), window_(pz.domain().create_window(scope)) {}

Rmr::~Rmr() { revoke(); }

DAT_RMR_PARAM Rmr::query() const {
  return {.ia_handle = ia().public_handle(),
          .pz_handle = pz_.handle(),
          .lmr_triplet = binding_.range,
          .mem_priv = binding_.privileges,
          .rmr_context = key_,
          .rmr_scope = scope_ == WindowScope::Domain ? DAT_RMR_SCOPE_PZ : DAT_RMR_SCOPE_EP,
          .va_type = binding_.va_type};
}

void Rmr::require_bindable(const Endpoint& endpoint, const Binding& wanted) const {
  const DAT_RETURN other_zone = failure(DAT_PROTECTION_VIOLATION);
  require(endpoint.pz() == pz_.get(), other_zone, "the EP and the RMR are in different PZs");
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

DAT_RETURN Rmr::bind(Endpoint& endpoint, const Binding& wanted, DAT_RMR_COOKIE cookie,
                     DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT& key) {
  require_bindable(endpoint, wanted);
  // Earlier binds may have ended unseen. The peer may have closed the window, too, and Soft-RoCE
  // does not survive closing it twice.
  if (endpoint_ != nullptr && (endpoint_ != &endpoint || scope_ == WindowScope::Endpoint)) {
    endpoint_->catch_up();
  }
  if (const DAT_RETURN refused = endpoint.admit_request(transport::Opcode::Marker, flags))
    return refused;
  ia().settle();
  Endpoint::BindWork work{
      .rmr = handle(), .serial = ++ia().bind_serial, .cookie = cookie, .flags = flags};
  if (endpoint.stopped()) {
    key = key_;
    return endpoint.flush_bind(work);
  }

  // Queue pairs keep no order among them, so the other's bind could take effect after this one.
  if (endpoint_ != nullptr && endpoint_ != &endpoint) revoke();
  if (!window_) window_ = pz_->domain().create_window(scope_);
  // The nodes are made now, since nothing may fail once the bind is posted.
  std::list<HeldRegion> held;
  held.push_back({work.serial, Use<Lmr>(wanted.lmr)});
  decltype(Ia::Index::window_keys) made{{0, this}};
  auto node = made.extract(0);
  auto& keys = ia().index.window_keys;
  if (keys.size() + 1 >= keys.bucket_count()) keys.reserve(2 * keys.size() + 2);

  if (scope_ == WindowScope::Endpoint && binding_.lmr != nullptr) {
    if (const DAT_RETURN refused = endpoint.post_invalidate(key_)) return refused;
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
  if (const DAT_RETURN refused =
          endpoint.post_bind(work, changes_window ? &bind : nullptr, new_key)) {
    return refused;
  }

  forget_binding();
  latest_serial_ = work.serial;
  held_regions_.splice(held_regions_.end(), held);
  if (std::exchange(endpoint_, &endpoint) == nullptr) endpoint.adopt_window(*this);
  if (wanted.lmr != nullptr) {
    binding_ = wanted;
    binding_.range.lmr_context = wanted.lmr->region().local_key();
    key_ = node.key() = new_key;
    keys.insert(std::move(node));
  }
  key = key_;
  return DAT_SUCCESS;
}

void Rmr::on_bind_ended(std::uint32_t serial, bool succeeded) {
  if (held_regions_.empty()) return;
  const std::uint32_t age = latest_serial_ - serial;
  if (!succeeded) {
    if (age == 0) ia().defer(*this);
    return;
  }
  while (latest_serial_ - held_regions_.front().serial > age) held_regions_.pop_front();
  if (age != 0) return;
  window_->on_binds_done();
  if (scope_ == WindowScope::Domain || binding_.lmr == nullptr) leave_endpoint();
}

void Rmr::on_invalidated() {
  forget_binding();
  leave_endpoint();
  held_regions_.clear();
}

void Rmr::revoke() {
  window_.reset();
  on_invalidated();
}

void Rmr::forget_binding() {
  if (binding_.lmr != nullptr) ia().index.window_keys.erase(key_);
  binding_ = {};
  key_ = 0;
}

void Rmr::leave_endpoint() {
  endpoint_ = nullptr;
  Hook<BoundThroughEndpoint>::unlink();
}

DAT_LMR_TRIPLET Rmr::local_segment_of(Ia& ia, const DAT_RMR_TRIPLET& range) {
  const DAT_RETURN unwritable = failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
  const char* const needs_write = "the local region lacks DAT_MEM_PRIV_REMOTE_WRITE_FLAG";
  if (const auto lmr = ia.index.remote_keys.find(range.rmr_context);
      lmr != ia.index.remote_keys.end()) {
    require(lmr->second->allows(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), unwritable, needs_write);
    return {range.virtual_address, range.segment_length, lmr->second->region().local_key()};
  }
  const auto rmr = ia.index.window_keys.find(range.rmr_context);
  require(rmr != ia.index.window_keys.end(), unwritable,
          "the local rmr_context is no LMR or bound RMR");
  const Binding& binding = rmr->second->binding_;
  require((binding.privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0, unwritable, needs_write);
  const std::uint64_t start = binding.va_type == DAT_VA_TYPE_ZB ? 0 : binding.range.virtual_address;
  require(
      lies_within(range.virtual_address, range.segment_length, start, binding.range.segment_length),
      bad_argument(2), "the local range is outside its RMR");
  return {range.virtual_address - start + binding.range.virtual_address, range.segment_length,
          binding.range.lmr_context};
}

}  // namespace dapl
