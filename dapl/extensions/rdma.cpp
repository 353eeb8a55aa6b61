// Atomics, and RDMA write with immediate data.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/endpoints/endpoint.hpp"
#include "dapl/core/endpoints/posting.hpp"
#include "dapl/extensions/operations.hpp"

namespace dapl::extensions {
namespace {

template <transport::Opcode kOpcode>
DAT_RETURN post_atomic(const char* call, DAT_EP_HANDLE handle, transport::Request& request,
                       va_list arguments) {
  Post post{};
  post.count = 1;
  post.segments = va_arg(arguments, const DAT_LMR_TRIPLET*);
  post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
  const auto* const remote = va_arg(arguments, const DAT_RMR_TRIPLET*);
  post.flags = static_cast<DAT_COMPLETION_FLAGS>(va_arg(arguments, int));
  return quickly_with<Endpoint>(call, handle, [&](Endpoint& ep) {
    if (!ep.ia().info().atomics)
      return refuse(failure(DAT_MODEL_NOT_SUPPORTED), "{}: this device has no atomics", call);
    return ep.queues().post_request<kOpcode>(request, post, remote);
  });
}

}  // namespace

DAT_RETURN fetch_and_add(DAT_EP_HANDLE handle, va_list arguments) {
  transport::Request request;
  request.operand = va_arg(arguments, DAT_UINT64);
  request.swap = 0;
  return post_atomic<transport::Opcode::FetchAdd>("dat_ib_post_fetch_and_add", handle, request,
                                                  arguments);
}

DAT_RETURN compare_and_swap(DAT_EP_HANDLE handle, va_list arguments) {
  transport::Request request;
  request.operand = va_arg(arguments, DAT_UINT64);
  request.swap = va_arg(arguments, DAT_UINT64);
  const DAT_RETURN code = post_atomic<transport::Opcode::CompareSwap>("dat_ib_post_cmp_and_swap",
                                                                      handle, request, arguments);
  return with_arguments_moved(code, 3, 1);
}

DAT_RETURN write_with_immediate(DAT_EP_HANDLE handle, va_list arguments) {
  const char* const call = "dat_ib_post_rdma_write_immed";
  Post post{};
  transport::Request request;
  post.count = va_arg(arguments, DAT_COUNT);
  post.segments = va_arg(arguments, const DAT_LMR_TRIPLET*);
  post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
  const auto* const remote = va_arg(arguments, const DAT_RMR_TRIPLET*);
  request.immediate = va_arg(arguments, DAT_UINT32);
  post.flags = static_cast<DAT_COMPLETION_FLAGS>(va_arg(arguments, int));
  return quickly_with<Endpoint>(call, handle, [&](Endpoint& ep) {
    if (!ep.ia().info().immediate_data) {
      return refuse(failure(DAT_MODEL_NOT_SUPPORTED), "{}: this device has no immediate data",
                    call);
    }
    return ep.queues().post_request<transport::Opcode::WriteWithImmediate>(request, post, remote);
  });
}

}  // namespace dapl::extensions
