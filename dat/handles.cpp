#include "dat/handles.hpp"

#include <atomic>

#include "dat/failure.hpp"
#include "support/log.hpp"

namespace dat {
namespace {

struct IaSlot {
  std::atomic<DAT_IA_HANDLE> object;
  std::atomic<const DAT_PROVIDER*> provider;
};

// Slot 0 stays empty, for NULL.
constinit IaSlot ia_slots[kMaxOpenIas + 1]{};
constinit std::atomic<std::uintptr_t> numbers_tried{0};

}  // namespace

// Numbers go round, so that a closed handle stays invalid for as long as possible.
DAT_IA_HANDLE add_ia(DAT_IA_HANDLE object) {
  for (std::uintptr_t attempt = 0; attempt < kMaxOpenIas; ++attempt) {
    const std::uintptr_t number = numbers_tried++ % kMaxOpenIas + 1;
    DAT_IA_HANDLE vacant = nullptr;
    if (ia_slots[number].object.compare_exchange_strong(vacant, object)) {
      ia_slots[number].provider = DAT_HANDLE_TO_PROVIDER(object);
      return DAT_UL_TO_IA_HANDLE(number);
    }
  }
  return nullptr;
}

DAT_IA_HANDLE ia_number(DAT_IA_HANDLE handle) {
  if (is_number(handle)) return ia_object(handle) != nullptr ? handle : nullptr;
  for (std::uintptr_t number = 1; number <= kMaxOpenIas; ++number) {
    if (ia_slots[number].object.load(std::memory_order_relaxed) == handle) {
      return DAT_UL_TO_IA_HANDLE(number);
    }
  }
  return nullptr;
}

DAT_IA_HANDLE ia_object(DAT_IA_HANDLE handle) {
  if (!is_number(handle)) return ia_number(handle) != nullptr ? handle : nullptr;
  const std::uintptr_t number = DAT_IA_HANDLE_TO_UL(handle);
  return number <= kMaxOpenIas ? ia_slots[number].object.load(std::memory_order_acquire) : nullptr;
}

void remove_ia(DAT_IA_HANDLE number) {
  IaSlot& slot = ia_slots[DAT_IA_HANDLE_TO_UL(number)];
  slot.provider = nullptr;
  slot.object = nullptr;
}

bool has_open_ia(const DAT_PROVIDER* provider) {
  for (const IaSlot& slot : ia_slots) {
    if (slot.provider == provider) return true;
  }
  return false;
}

DAT_RETURN refuse_handle(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype, const char* call) {
  // A program may poll a bad handle for ever.
  constexpr unsigned kMaxMessages = 100;
  static constinit std::atomic<unsigned> messages{0};
  if (messages < kMaxMessages) {
    const char* cause = "is closed, or was never opened";
    if (handle == nullptr) cause = "is NULL";
    if (ia_object(handle) != nullptr) cause = "is an IA, which this call does not take";
    support::log_cause("{}: the handle {} {}{}", call, handle, cause,
                       ++messages == kMaxMessages ? " (no more of these will be shown)" : "");
  }
  return failure(DAT_INVALID_HANDLE, subtype);
}

}  // namespace dat

// For providers, and in no header. It converts an IA's handle either way.
extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
  DAT_IA_HANDLE converted =
      dat::is_number(handle) ? dat::ia_object(handle) : dat::ia_number(handle);
  if (converted == nullptr) return dat::failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
  *other = converted;
  return DAT_SUCCESS;
}
