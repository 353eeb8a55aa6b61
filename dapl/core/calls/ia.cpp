// The life of an IA and of the objects in it.
#include "dapl/core/objects/ia.hpp"

#include <unwind.h>

#include "dapl/core/calls/calls.hpp"
#include "dapl/core/events/cno.hpp"
#include "dapl/core/events/evd.hpp"
#include "dapl/core/memory/lmr.hpp"

extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE known, DAT_IA_HANDLE* other);

namespace dapl {
namespace {

// pthread_cancel unwinds with the system's libgcc, yet our landing pads call the copy linked into
// this library, which aborts unless it has walked a stack before.
void prepare_for_cancellation() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

std::uint32_t prepare_for_loans(const support::Settings& settings) {
  const std::uint32_t calls = lends_lock() ? transport::kProvider.calls_for_a_loan(settings) : 0;
  return calls != 0 && support::Lock::prepare_for_loans() ? calls : 0;
}

EntryFields fields_of(const ProviderEntry& entry) {
  const std::lock_guard held(process_mutex());
  return entry.fields;
}

}  // namespace

DAT_RETURN Ia::open(const char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                    DAT_IA_HANDLE* opened) {
  prepare_for_cancellation();
  support::reserve_standard_descriptors();
  require(async_evd != nullptr, bad_argument(3), "the pointer to the async EVD is NULL");
  ProviderEntry& entry = find_entry(name);
  const EntryFields fields = fields_of(entry);
  support::Settings settings(transport::kProvider.settings, fields.settings, fields.origin);
  support::configure_log("dapl", static_cast<unsigned>(settings.number("DAPL_DBG_TYPE")),
                         static_cast<unsigned>(settings.number("DAPL_DBG_DEST")));
  const std::uint32_t calls_for_a_loan = prepare_for_loans(settings);

  // An IA that borrows another's async EVD shares its lock too. Declared first, the service thread
  // is joined after the lock is released.
  std::unique_ptr<ServiceThread> service;
  std::optional<Entered<Evd>> borrowed;
  std::unique_lock<support::Lock> own_lock;
  if (*async_evd == nullptr) {
    require(async_length > 0 && async_length <= static_cast<DAT_COUNT>(kMaxEvdLength),
            bad_argument(2), "the async EVD's length must be from 1 to max_evd_qlen");
    service = std::make_unique<ServiceThread>();
    own_lock = std::unique_lock(service->lock.get());
  } else {
    void* const lent =
        *async_evd == DAT_EVD_ASYNC_EXISTS ? entry.latest_async_evd.load() : *async_evd;
    if (is_pointer(lent) &&
        static_cast<Cell*>(lent)->provider->ia_open_func == entry.table.ia_open_func) {
      borrowed.emplace(lent);
    }
    require(
        borrowed && *borrowed && (*borrowed)->takes(DAT_EVD_ASYNC_FLAG),
        failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_ASYNC),
        "the async EVD is no live async EVD of this provider; pass DAT_HANDLE_NULL for a new one");
    service = std::make_unique<ServiceThread>((*borrowed)->ia().lock());
  }

  if (!borrowed || calls_for_a_loan == 0) service->lock.get().allow_loans(calls_for_a_loan);

  Cell& cell = cell_pool<Ia>.take();
  cell.provider = &entry.table;
  cell.lock.store(&service->lock.get(), std::memory_order_relaxed);
  cell.ia = reinterpret_cast<Ia*>(&cell + 1);
  cell.context = {};
  Ia* ia = nullptr;
  try {
    ia = new (&cell + 1) Ia(cell, entry, fields, std::move(settings), *service);
    Evd& evd = borrowed ? **borrowed : ia->create<Evd>(async_length, DAT_EVD_ASYNC_FLAG);
    evd.serve_as_async_evd(*ia);
    ia->async_evd_ = &evd;
  } catch (const std::exception&) {
    if (ia != nullptr) ia->~Ia();
    cell.pool->give_back(cell);
    throw;
  }
  ia->service_ = std::move(service);
  cell.publish(Kind::Ia);
  entry.latest_async_evd = *async_evd = ia->async_evd_->handle();
  *opened = ia->handle();
  return DAT_SUCCESS;
}

Ia::Ia(Cell& cell, ProviderEntry& entry, const EntryFields& fields, support::Settings settings,
       ServiceThread& service)
    : Object(cell),
      entry_(entry),
      parameters_(fields.parameters),
      settings_(std::move(settings)),
      spin_limit_(std::chrono::microseconds(settings_.number("DAPL_SPIN_US"))),
      loop_(service.loop),
      settling_(loop_, [this] { settle(); }),
      event_order_(loop_),
      sweeping_(loop_, [this] { sweep(); }),
      calling_agents_(loop_, [this] { run_agents(); }) {
  const std::lock_guard fork_waits(opening_mutex());
  device_ = transport::kProvider.open(
      {.parameters = parameters_, .settings = settings_, .loop = loop_, .observer = *this});
  settings_.warn_of_held_values();
  address_ = info().address;
  name_attributes();
}

Ia::~Ia() { destroy_objects(); }

DAT_RETURN Ia::close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags) {
  std::unique_ptr<ServiceThread> joined_without_the_lock;
  return with<Ia>("dat_ia_close", handle, [&](Ia& ia) {
    require(flags == DAT_CLOSE_ABRUPT_FLAG || flags == DAT_CLOSE_GRACEFUL_FLAG, bad_argument(2),
            "the flags must be DAT_CLOSE_ABRUPT_FLAG or DAT_CLOSE_GRACEFUL_FLAG");
    require(!ia.loop_.on_service_thread(), failure(DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE),
            "a proxy agent cannot close its own IA");
    if (flags == DAT_CLOSE_GRACEFUL_FLAG) ia.require_unused();
    ia.dismiss_callers();
    joined_without_the_lock = std::move(ia.service_);
    Cell& cell = ia.cell();
    ia.~Ia();
    cell.pool->give_back(cell);
  });
}

void Ia::require_unused() {
  const bool owns_async_evd = async_evd_ != nullptr && &async_evd_->ia() == this;
  for (std::size_t number = 0; number < kKindCount; ++number) {
    const auto kind = static_cast<Kind>(number);
    const bool is_ours = kind == Kind::Evd && owns_async_evd && async_evd_->async_clients() == 1;
    const std::uint32_t left = family(kind).size - (is_ours ? 1 : 0);
    // A request that nobody answered is the peer's doing, not the program's.
    if (left != 0 && kind != Kind::Cr) {
      throw Error(failure(DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE),
                  "{} {} object(s) remain; free them, or close with DAT_CLOSE_ABRUPT_FLAG", left,
                  name_of(kind));
    }
  }
}

// Lets no new call in, then waits for those that are asleep or pinning memory.
void Ia::dismiss_callers() {
  closing_ = true;
  cell().withdraw();
  for (Family& each : families_) {
    for (Object& object : each.members) object.cell().withdraw();
  }
  for (Object& evd : family(Kind::Evd).members) static_cast<Evd&>(evd).rouse_waiter();
  for (Object& cno : family(Kind::Cno).members) static_cast<Cno&>(cno).dismiss_waiters();
  while (const std::uint32_t busy = busy_calls_) {
    const support::Unlocked released(lock());
    busy_calls_.wait(busy);
  }
}

void Ia::destroy_objects() {
  closing_ = true;
  agent_calls_.clear();
  if (async_evd_ != nullptr) std::exchange(async_evd_, nullptr)->stop_serving(*this);
  for (const Kind kind :
       {Kind::Psp, Kind::Rsp, Kind::Csp, Kind::Cr, Kind::Ep, Kind::Srq, Kind::Rmr}) {
    destroy_family(kind);
  }
  for (Object& lmr : family(Kind::Lmr).members) static_cast<Lmr&>(lmr).deregister();
  for (const Kind kind : {Kind::Lmr, Kind::Evd, Kind::Cno, Kind::Pz}) destroy_family(kind);
}

void Ia::destroy_family(Kind kind) {
  while (!family(kind).members.empty()) destroy(family(kind).members.back(), kind);
}

std::uint32_t Ia::limit_of(Kind kind) const {
  switch (kind) {
    case Kind::Ep: return info().max_queue_pairs;
    case Kind::Evd: return info().max_completion_queues;
    case Kind::Lmr: return info().max_regions;
    case Kind::Pz: return info().max_domains;
    case Kind::Rmr: return info().max_windows;
    case Kind::Srq: return info().max_shared_queues;
    default: return kMaxObjects;
  }
}

Cell& Ia::prepare_cell(CellPool& pool, Kind kind) {
  if (family(kind).size >= limit_of(kind)) {
    throw Error(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE),
                "this IA already has its limit of {} {} objects", limit_of(kind), name_of(kind));
  }
  Cell& fresh = pool.take();
  fresh.provider = &entry_.table;
  fresh.lock.store(&lock(), std::memory_order_relaxed);
  fresh.ia = this;
  fresh.context = {};
  return fresh;
}

void Ia::adopt(Object& object, Kind kind) {
  family(kind).members.push_back(object);
  ++family(kind).size;
  if (!closing_) object.cell().publish(kind);
}

void Ia::destroy(Object& object, Kind kind) {
  Cell& freed = object.cell();
  freed.withdraw();
  object.unlink();
  --family(kind).size;
  object.~Object();
  freed.pool->give_back(freed);
}

std::unique_ptr<transport::CompletionQueue> Ia::create_completion_queue() {
  support::reserve_standard_descriptors();
  return device_->create_completion_queue();
}

transport::CompletionQueue& Ia::idle_queue() {
  if (!idle_queue_) idle_queue_ = create_completion_queue();
  return *idle_queue_;
}

DAT_IA_HANDLE Ia::public_handle() const {
  DAT_IA_HANDLE number = nullptr;
  return dats_get_ia_handle(handle(), &number) == DAT_SUCCESS ? number : handle();
}

}  // namespace dapl
