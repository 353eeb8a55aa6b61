#include "dapl/providers/ibverbs/memory.hpp"

#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "dapl/providers/ibverbs/bind_gate.hpp"
#include "dapl/providers/ibverbs/headroom.hpp"
#include "dapl/providers/ibverbs/work.hpp"
#include "support/kernel.hpp"

// The macro would link to ibv_reg_mr_iova2 of rdma-core 28, for flags that are never set here.
#undef ibv_reg_mr

namespace dapl::ibverbs {
namespace {

class Region final : public transport::Region {
 public:
  Region(const Domain& domain, Owned<ibv_mr> region, unsigned access)
      : domain_(domain), region_(std::move(region)), access_(access) {}
  ~Region() override {
    region_.reset();
    if ((access_ & IBV_ACCESS_LOCAL_WRITE) != 0) domain_.await_placements();
  }

  std::uint32_t local_key() const override { return region_->lkey; }
  std::uint32_t remote_key() const override { return region_->rkey; }
  ibv_mr* native() const { return region_.get(); }
  unsigned access() const { return access_; }

 private:
  const Domain& domain_;
  Owned<ibv_mr> region_;
  unsigned access_;
};

const Region& region_of(const transport::Bind& bind) {
  return static_cast<const Region&>(*bind.region);
}

[[noreturn]] void throw_registration_error(int error, const transport::RegionSpec& spec) {
  const std::string what = support::text("cannot register {} bytes at {}: {}", spec.length,
                                         spec.address, support::errno_text(error));
  if (error == EFAULT) {
    throw Error(failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3),
                "{}; all of them must be mapped, and writable if the privileges allow writing",
                what);
  }
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  // A limit of 0 gives EPERM.
  if ((error == ENOMEM || error == EPERM) && limit.rlim_cur != RLIM_INFINITY) {
    throw Error(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY),
                "{}; the locked-memory limit is {} bytes for all regions together. Raise it with "
                "\"ulimit -l unlimited\", memlock in /etc/security/limits.conf, or LimitMEMLOCK= "
                "for a systemd service",
                what, limit.rlim_cur);
  }
  throw Error(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION),
              "{}; the locked-memory limit is not the cause", what);
}

// Leaves the driver only the pinning, which is far quicker. Any failure is the driver's to report.
void fault_in_by_steps(const transport::RegionSpec& spec) {
  constexpr int kPopulateRead = 22, kPopulateWrite = 23;  // MADV_POPULATE_*, of Linux 5.14
  constexpr std::uintptr_t kStep = 2 << 20;
  rlimit limit{};
  if (spec.length <= kStep || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      spec.length > limit.rlim_cur) {
    return;
  }
  const int advice = (spec.access & transport::kLocalWrite) != 0 ? kPopulateWrite : kPopulateRead;
  const auto begin = reinterpret_cast<std::uintptr_t>(spec.address);
  const std::uintptr_t end = begin + spec.length;
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  for (std::uintptr_t at = begin & -page; at < end; at += kStep) {
    if (madvise(reinterpret_cast<void*>(at), std::min(kStep, end - at), advice) != 0) return;
  }
}

// A kernel with nohz_full refuses membarrier. Destroying an AIO context waits for a period too.
void await_rcu_grace_period() {
  if (support::kernel::membarrier(support::kernel::Barrier::Global) == 0) return;
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context) == 0) syscall(SYS_io_destroy, context);
}

}  // namespace

Domain::Domain(const Port& port, const transport::DeviceInfo& info)
    : domain_(share(created(ibv_alloc_pd(port.context()), "create a protection domain"),
                    port.shared_context())),
      added_access_(info.max_windows > 0 ? unsigned{IBV_ACCESS_MW_BIND} : 0U),
      allowed_access_(info.atomics ? ~0U : ~unsigned{IBV_ACCESS_REMOTE_ATOMIC}),
      narrows_windows_(port.habits().ignores_window_bounds),
      places_late_(port.habits().places_after_deregistration),
      pins_in_one_go_(port.habits().pins_in_one_go) {}

// siw checks and copies a packet under a spinning lock, which an RCU grace period outlasts.
void Domain::await_placements() const {
  if (places_late_ && pairs_ != 0) await_rcu_grace_period();
}

std::unique_ptr<transport::Region> Domain::register_region(const transport::RegionSpec& spec) {
  require_headroom(spec.address, spec.length);
  if (pins_in_one_go_) fault_in_by_steps(spec);
  const unsigned access = spec.access & allowed_access_;
  const auto pin = [&](unsigned flags) {
    return Owned<ibv_mr>(ibv_reg_mr(native(), spec.address, spec.length, static_cast<int>(flags)));
  };
  Owned<ibv_mr> region = pin(access | added_access_);
  // The kernel pins for writing whatever a window may be bound to, which read-only memory refuses.
  if (!region && errno == EFAULT && added_access_ != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    region = pin(access);
  }
  if (!region) throw_registration_error(errno, spec);
  return std::make_unique<Region>(*this, std::move(region), access | added_access_);
}

std::unique_ptr<transport::Window> Domain::create_window(transport::WindowScope scope) {
  return std::make_unique<Window>(native(), scope, narrows_windows_);
}

Window::Window(ibv_pd* domain, transport::WindowScope scope, bool narrow)
    : narrow_(narrow),
      window_(created(ibv_alloc_mw(domain, scope == transport::WindowScope::Domain ? IBV_MW_TYPE_1
                                                                                   : IBV_MW_TYPE_2),
                      "create a memory window"),
              Release{}) {}

DAT_RETURN Window::post_bind(const BindQueue& queue, const transport::Bind& bind,
                             std::uint32_t& key) {
  const int error = narrow_ ? post_narrowed(queue, bind)
                            : post(queue, bind, bind.region ? region_of(bind).native() : nullptr);
  key = window_->rkey;
  return post_result(error);
}

int Window::post(const BindQueue& queue, const transport::Bind& bind, ibv_mr* region) {
  const ibv_mw_bind_info range{
      .mr = region, .addr = bind.address, .length = bind.length, .mw_access_flags = bind.access};
  if (window_->type == IBV_MW_TYPE_1 && queue.gate == nullptr) {
    ibv_mw_bind work{.wr_id = bind.id, .send_flags = bind.flags, .bind_info = range};
    return ibv_bind_mw(&queue.pair, window_.get(), &work);
  }
  ibv_send_wr work{};
  work.wr_id = bind.id;
  work.opcode = IBV_WR_BIND_MW;
  work.send_flags = bind.flags;
  work.bind_mw = {.mw = window_.get(), .rkey = ibv_inc_rkey(window_->rkey), .bind_info = range};
  ibv_send_wr* refused;
  const int error = queue.gate != nullptr ? queue.gate->hold_bind(work, window_)
                                          : ibv_post_send(&queue.pair, &work, &refused);
  if (error == 0) window_->rkey = work.bind_mw.rkey;
  return error;
}

int Window::post_narrowed(const BindQueue& queue, const transport::Bind& bind) try {
  // Fewer than `depth` binds are outstanding, and the window has left all regions before theirs
  // but the last.
  while (narrowed_.size() > queue.depth) narrowed_.pop_front();
  Owned<ibv_mr>& exact = narrowed_.emplace_back();
  // Soft-RoCE's library reads the region's key even to unbind.
  static ibv_mr none{};
  if (bind.region != nullptr) {
    const unsigned access =
        region_of(bind).access() & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    exact.reset(ibv_reg_mr(window_->pd, reinterpret_cast<void*>(bind.address), bind.length,
                           static_cast<int>(access)));
  }
  const int error =
      bind.region != nullptr && !exact ? ENOMEM : post(queue, bind, exact ? exact.get() : &none);
  if (error != 0) narrowed_.pop_back();
  return error;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

void Window::on_binds_done() {
  if (narrowed_.size() > 1) narrowed_.erase(narrowed_.begin(), narrowed_.end() - 1);
}

}  // namespace dapl::ibverbs
