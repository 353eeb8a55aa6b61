#include "dapl/core/calls.hpp"

#include <array>
#include <system_error>

namespace dapl {
namespace {

DAT_RETURN_SUBTYPE handle_subtype(Kind kind) {
  static constexpr std::array<DAT_RETURN_SUBTYPE, kKindCount + 1> kSubtypes = {
      DAT_INVALID_HANDLE_CR,  DAT_INVALID_HANDLE_EP,  DAT_INVALID_HANDLE_EVD_REQUEST,
      DAT_INVALID_HANDLE_IA,  DAT_INVALID_HANDLE_LMR, DAT_INVALID_HANDLE_PSP,
      DAT_INVALID_HANDLE_PZ,  DAT_INVALID_HANDLE_RMR, DAT_INVALID_HANDLE_RSP,
      DAT_INVALID_HANDLE_CNO, DAT_INVALID_HANDLE_SRQ, DAT_INVALID_HANDLE_CSP,
      DAT_INVALID_HANDLE1};
  return kSubtypes.at(static_cast<std::size_t>(kind));
}

const char* remedy_for(int error) {
  return error == EMFILE ? "; raise the limit on open files (ulimit -n)" : "";
}

}  // namespace

DAT_RETURN refuse_handle(const char* call, DAT_HANDLE handle, Kind wanted) {
  const Kind actual = static_cast<Cell*>(handle)->kind();
  const DAT_RETURN code = failure(DAT_INVALID_HANDLE, handle_subtype(wanted));
  const void* const address = handle;
  if (actual == Kind::Free) {
    return refuse(code, "{}: handle {} was freed, or its IA was closed", call, address);
  }
  if (actual == wanted) {
    return refuse(code,
                  "{}: handle {} belongs to the parent process; a forked child opens its own IA",
                  call, address);
  }
  return refuse(code, "{}: handle {} has type {}, not {}", call, address, name_of(actual),
                name_of(wanted));
}

DAT_RETURN report(const char* call, const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) {
    return refuse(ours->code(), "{}: {}", call, error.what());
  }
  if (const auto* system = dynamic_cast<const std::system_error*>(&error)) {
    return refuse(failure(DAT_INSUFFICIENT_RESOURCES), "{}: {}{}", call, error.what(),
                  remedy_for(system->code().value()));
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return refuse(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY), "{}: out of memory",
                  call);
  }
  const bool bad_setting = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
  return refuse(failure(bad_setting ? DAT_INVALID_PARAMETER : DAT_INTERNAL_ERROR), "{}: {}", call,
                error.what());
}

}  // namespace dapl
