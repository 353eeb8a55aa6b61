#include "tests/conformance/check.hpp"

#include <cstring>

namespace conformance {

void check_failure(Where where, const char* call, DAT_RETURN code, DAT_RETURN_TYPE type,
                   int subtype) {
  const DAT_RETURN expected =
      DAT_CLASS_ERROR | type | (subtype == kAnySubtype ? DAT_GET_SUBTYPE(code) : subtype);
  INFO(basename(where.file) << ':' << where.line << ": " << call);
  CHECK(describe(code) == describe(expected));
}

bool dat1_lacks(const char* feature) {
  if (kThroughDat1) skip((std::string("DAT 1.2 has no ") + feature).c_str());
  return kThroughDat1;
}

bool lacks_rmrs(const Side& side, DAT_RMR_SCOPE scope) {
  if (scope == DAT_RMR_SCOPE_EP && dat1_lacks("RMRs for one endpoint")) return true;
  if (side.has_rmrs(scope)) return false;
  DAT_RMR_HANDLE rmr = nullptr;
  const auto create = scope == DAT_RMR_SCOPE_EP ? dat_rmr_create_for_ep : dat_rmr_create;
  FAILS(create(side.pz, &rmr), DAT_MODEL_NOT_SUPPORTED);
  skip("the IA has no RMRs of this scope");
  return true;
}

bool lacks_srqs(const Side& side) {
  if (side.provider.srq_supported) return false;
  DAT_SRQ_ATTR attr{kDepth, 1, 0};
  DAT_SRQ_HANDLE srq = nullptr;
  FAILS(dat_srq_create(side.ia, side.pz, &attr, &srq), DAT_MODEL_NOT_SUPPORTED);
  skip("the IA has no SRQs");
  return true;
}

bool lacks_atomics(const Side& connected) {
  if (dat1_lacks("atomics")) return true;
  if (connected.has(DAT_IB_ATTR_FETCH_AND_ADD) && connected.has(DAT_IB_ATTR_CMP_AND_SWAP)) {
    return false;
  }
  const Memory& memory = connected.memory;
  FAILS(post_add(connected.ep, memory.local(0, 8), memory.remote(0, 8), 1, 1),
        DAT_MODEL_NOT_SUPPORTED);
  FAILS(post_swap(connected.ep, memory.local(0, 8), memory.remote(0, 8), 1, 1, 1),
        DAT_MODEL_NOT_SUPPORTED);
  skip("the IA has no atomics");
  return true;
}

bool lacks_immediate_data(const Side& connected) {
  if (dat1_lacks("immediate data")) return true;
  if (connected.has(DAT_IB_ATTR_IMMED_DATA)) return false;
  const Memory& memory = connected.memory;
  FAILS(post_immediate(connected.ep, memory.local(0, 8), memory.remote(0, 8), 1, 1),
        DAT_MODEL_NOT_SUPPORTED);
  skip("the IA has no immediate data");
  return true;
}

bool lacks_receiver_retry(const Side& side) {
  if (!side.is_iwarp_device()) return false;
  skip("an iWARP device ends the connection when a send finds no receive");
  return true;
}

void await_placement_on_iwarp(const Side& writer, DAT_EP_HANDLE ep, const Memory& target) {
  if (!writer.is_iwarp_device()) return;
  constexpr std::uint64_t kCookie = 903;
  OK(post_read(ep, writer.memory.local(writer.memory.size - 1, 1), target.remote(0, 1), kCookie));
  expect_done(writer.requests, kCookie);
}

void stall(const Pair& pair) {
  const Side& client = pair.client;
  OK(post_send(client.ep, client.memory.local(0, 8), kStalledWrite - 1));
  OK(post_write(client.ep, client.memory.local(0, 8), pair.server.memory.remote(2 * kPage, 8),
                kStalledWrite));
}

DAT_COUNT length_of(DAT_EVD_HANDLE evd) {
  DAT_EVD_PARAM parameters{};
  OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &parameters));
  return parameters.evd_qlen;
}

DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, std::uintptr_t value) {
  DAT_EVENT event{};
  event.event_number = DAT_SOFTWARE_EVENT;
  event.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
  return dat_evd_post_se(evd, &event);
}

DAT_COUNT expect_async(const Adapter& adapter, DAT_EVENT_NUMBER number, DAT_HANDLE object,
                       Where where) {
  const auto data = expect_event(adapter.async, number, where).event_data.asynch_error_event_data;
  expect(data.dat_handle == object, "the async event to name its object", where);
  return data.reason;
}

bool same_host(const sockaddr* one, const sockaddr* other) {
  if (!one || !other || one->sa_family != other->sa_family) return false;
  if (one->sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in*>(one)->sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in*>(other)->sin_addr.s_addr;
  }
  return std::memcmp(&reinterpret_cast<const sockaddr_in6*>(one)->sin6_addr,
                     &reinterpret_cast<const sockaddr_in6*>(other)->sin6_addr,
                     sizeof(in6_addr)) == 0;
}

}  // namespace conformance
