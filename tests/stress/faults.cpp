#include "tests/stress/faults.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace stress {
namespace {

struct Range {
  std::atomic<std::uintptr_t> start, size;
};

Range code_under_test[8];
std::atomic<long> calls_until_fault{-1};
std::atomic<const char*> failed_function{nullptr};

void find_code_under_test() {
  Range* next = code_under_test;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* cursor) {
        if (!std::strstr(library->dlpi_name, "/libdat2.") &&
            !std::strstr(library->dlpi_name, "/libdaplo")) {
          return 0;
        }
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          const auto& segment = library->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
          Range& range = *(*static_cast<Range**>(cursor))++;
          range.start = library->dlpi_addr + segment.p_vaddr;
          range.size = segment.p_memsz;
        }
        return 0;
      },
      &next);
}

bool must_fail(const char* function, void* caller) {
  if (calls_until_fault < 0) return false;
  for (const Range& range : code_under_test) {
    if (reinterpret_cast<std::uintptr_t>(caller) - range.start >= range.size) continue;
    if (calls_until_fault-- != 0) return false;
    failed_function = function;
    errno = ENOMEM;
    return true;
  }
  return false;
}

// Every hooked function takes at most six integers or pointers, which travel in registers.
using Function = long (*)(long, long, long, long, long, long);

Function real(const char* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name));
}

}  // namespace

Fault::Fault(long skipped) {
  find_code_under_test();
  failed_function = nullptr;
  calls_until_fault = skipped;
}

Fault::~Fault() { calls_until_fault = -1; }

const char* Fault::victim() { return failed_function; }

#define HOOK_WITH(name, original, failure)                                                        \
  [[gnu::visibility("default")]] long hook_##name(long, long, long, long, long, long) asm(#name); \
  long hook_##name(long a, long b, long c, long d, long e, long f) {                              \
    if (must_fail(#name, __builtin_return_address(0))) return failure;                            \
    static const Function function = original;                                                    \
    return function(a, b, c, d, e, f);                                                            \
  }
#define HOOK(library, name, failure) HOOK_WITH(name, real(library, #name), failure)

// dlsym allocates, so these two go by glibc's other names for them.
long libc_malloc(long, long, long, long, long, long) asm("__libc_malloc");
long libc_calloc(long, long, long, long, long, long) asm("__libc_calloc");
HOOK_WITH(malloc, libc_malloc, 0)
HOOK_WITH(calloc, libc_calloc, 0)

constexpr char kLibc[] = "libc.so.6";
HOOK(kLibc, aligned_alloc, 0)
HOOK(kLibc, mmap, -1)
HOOK(kLibc, memfd_create, -1)
HOOK(kLibc, ftruncate, -1)
HOOK(kLibc, eventfd, -1)
HOOK(kLibc, timerfd_create, -1)
HOOK(kLibc, epoll_create1, -1)
HOOK(kLibc, socket, -1)
HOOK(kLibc, bind, -1)
HOOK(kLibc, listen, -1)
HOOK(kLibc, connect, -1)
HOOK(kLibc, accept4, -1)
HOOK(kLibc, getsockopt, -1)
HOOK(kLibc, setsockopt, -1)
HOOK(kLibc, send, -1)
HOOK(kLibc, sendmsg, -1)
HOOK(kLibc, recv, -1)
HOOK(kLibc, recvmsg, -1)
HOOK(kLibc, getifaddrs, -1)
HOOK(kLibc, pthread_create, EAGAIN)

constexpr char kVerbs[] = "libibverbs.so.1";
HOOK(kVerbs, ibv_get_device_list, 0)
HOOK(kVerbs, ibv_open_device, 0)
HOOK(kVerbs, ibv_alloc_pd, 0)
HOOK(kVerbs, ibv_reg_mr, 0)
HOOK(kVerbs, ibv_reg_mr_iova2, 0)
HOOK(kVerbs, ibv_create_comp_channel, 0)
HOOK(kVerbs, ibv_create_cq, 0)
HOOK(kVerbs, ibv_resize_cq, ENOMEM)
HOOK(kVerbs, ibv_create_srq, 0)
HOOK(kVerbs, ibv_create_qp, 0)
HOOK(kVerbs, ibv_modify_qp, ENOMEM)
HOOK(kVerbs, ibv_create_ah, 0)

constexpr char kRdmacm[] = "librdmacm.so.1";
HOOK(kRdmacm, rdma_create_event_channel, 0)
HOOK(kRdmacm, rdma_create_id, -1)
HOOK(kRdmacm, rdma_bind_addr, -1)
HOOK(kRdmacm, rdma_listen, -1)
HOOK(kRdmacm, rdma_resolve_addr, -1)
HOOK(kRdmacm, rdma_resolve_route, -1)
HOOK(kRdmacm, rdma_connect, -1)
HOOK(kRdmacm, rdma_accept, -1)

}  // namespace stress
