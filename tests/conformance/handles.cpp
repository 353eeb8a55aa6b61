// Every call, with a handle that is NULL, of another type, freed, or of a closed IA.
#include <array>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

constexpr int kTypes = DAT_HANDLE_TYPE_CSP + 1;

// One object of each type that the IA has, indexed by DAT_HANDLE_TYPE.
std::array<DAT_HANDLE, kTypes> one_of_each(Pair& pair) {
  Side& side = pair.server;
  std::array<DAT_HANDLE, kTypes> made{};
  made[DAT_HANDLE_TYPE_CR] = pair.request(pair.client.make_ep());
  made[DAT_HANDLE_TYPE_EP] = side.make_ep();
  made[DAT_HANDLE_TYPE_EVD] = side.make_evd(DAT_EVD_SOFTWARE_FLAG);
  made[DAT_HANDLE_TYPE_IA] = side.ia;
  made[DAT_HANDLE_TYPE_LMR] = side.make_memory(kPage).lmr;
  made[DAT_HANDLE_TYPE_PSP] = side.listen(side.arrivals).psp;
  made[DAT_HANDLE_TYPE_PZ] = side.make_pz();
  made[DAT_HANDLE_TYPE_CNO] = side.make_cno();
  if (side.has_rmrs(DAT_RMR_SCOPE_PZ)) OK(dat_rmr_create(side.pz, &made[DAT_HANDLE_TYPE_RMR]));
  if (side.provider.srq_supported) made[DAT_HANDLE_TYPE_SRQ] = side.make_srq();
  OK(dat_rsp_create(side.ia, side.unused_qualifier(), side.make_ep(), side.arrivals,
                    &made[DAT_HANDLE_TYPE_RSP]));
  Destination address = side.with_port(side.unused_qualifier());
  DAT_COMM comm{address.pointer()->sa_family, SOCK_STREAM, 0};
  OK(dat_csp_create(side.ia, &comm, address.pointer(), side.arrivals, &made[DAT_HANDLE_TYPE_CSP]));
  return made;
}

#define REFUSED(call) FAILS(call, DAT_INVALID_HANDLE)

// The other arguments of each call are good ones.
void check_ia_calls(DAT_HANDLE bad, const Side& side) {
  DAT_HANDLE out = nullptr;
  const DAT_EP_ATTR attr = attributes();
  const DAT_LMR_TRIPLET local = side.memory.local(0, 8);
  DAT_SRQ_ATTR srq_attr{1, 1, 0};
  DAT_CONN_QUAL qualifier = 4000;
  Destination address = side.with_port(qualifier);
  DAT_COMM comm{AF_INET, SOCK_STREAM, 0};
  DAT_FD fd = -1;
  REFUSED(dat_ia_query(bad, &out, 0, nullptr, 0, nullptr));
  REFUSED(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG));
  REFUSED(dat_pz_create(bad, &out));
  REFUSED(dat_cno_create(bad, DAT_OS_WAIT_PROXY_AGENT{}, &out));
  REFUSED(dat_cno_fd_create(bad, &fd, &out));
  REFUSED(dat_evd_create(bad, 8, nullptr, DAT_EVD_DTO_FLAG, &out));
  REFUSED(dat_ep_create(bad, side.pz, side.receives, side.requests, side.connections, &attr, &out));
  REFUSED(dat_ep_create_with_srq(bad, side.pz, side.receives, side.requests, side.connections,
                                 nullptr, &attr, &out));
  REFUSED(dat_lmr_create(bad, DAT_MEM_TYPE_VIRTUAL, {.for_va = side.memory.bytes}, 8, side.pz,
                         kAllRights, DAT_VA_TYPE_VA, &out, nullptr, nullptr, nullptr, nullptr));
  REFUSED(dat_lmr_sync_rdma_read(bad, &local, 1));
  REFUSED(dat_lmr_sync_rdma_write(bad, &local, 1));
  REFUSED(dat_psp_create(bad, qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, &out));
  REFUSED(dat_psp_create_any(bad, &qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, &out));
  REFUSED(dat_rsp_create(bad, qualifier, side.ep, side.arrivals, &out));
  REFUSED(dat_csp_create(bad, &comm, address.pointer(), side.arrivals, &out));
  REFUSED(dat_srq_create(bad, side.pz, &srq_attr, &out));
}

void check_ep_calls(DAT_HANDLE bad, const Side& side, Destination to) {
  DAT_EP_PARAM parameters = parameters_of(side.ep);
  DAT_LMR_TRIPLET local = side.memory.local(0, 8);
  const DAT_RMR_TRIPLET remote = side.memory.remote(0, 8);
  const auto flags = DAT_COMPLETION_DEFAULT_FLAG;
  DAT_COUNT count = 0;
  REFUSED(dat_ep_query(bad, DAT_EP_FIELD_ALL, &parameters));
  REFUSED(dat_ep_modify(bad, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &parameters));
  REFUSED(dat_ep_get_status(bad, &parameters.ep_state, nullptr, nullptr));
  REFUSED(start_connect(bad, to));
  REFUSED(dat_ep_dup_connect(bad, side.ep, kPatience, 0, nullptr, DAT_QOS_BEST_EFFORT));
  REFUSED(dat_ep_common_connect(bad, to.pointer(), kPatience, 0, nullptr));
  REFUSED(dat_ep_disconnect(bad, DAT_CLOSE_ABRUPT_FLAG));
  REFUSED(post_send(bad, local, 1));
  REFUSED(post_receive(bad, local, 1));
  REFUSED(post_write(bad, local, remote, 1));
  REFUSED(post_read(bad, local, remote, 1));
  REFUSED(post_immediate(bad, local, remote, 1, 1));
  REFUSED(post_add(bad, local, remote, 1, 1));
  REFUSED(post_swap(bad, local, remote, 1, 1, 1));
  REFUSED(dat_ep_post_send_with_invalidate(bad, 1, &local, cookie_of(1), flags, DAT_FALSE, 0));
  REFUSED(dat_ep_post_rdma_read_to_rmr(bad, &remote, cookie_of(1), &remote, flags));
  REFUSED(dat_ep_recv_query(bad, &count, &count));
  REFUSED(dat_ep_set_watermark(bad, DAT_HW_DEFAULT, DAT_HW_DEFAULT));
  REFUSED(dat_ep_reset(bad));
  REFUSED(dat_ep_free(bad));
}

void check_evd_calls(DAT_HANDLE bad) {
  DAT_EVD_PARAM parameters;
  DAT_EVENT event;
  DAT_COUNT more = 0;
  REFUSED(dat_evd_query(bad, DAT_EVD_FIELD_ALL, &parameters));
  REFUSED(dat_evd_modify_cno(bad, nullptr));
  REFUSED(dat_evd_enable(bad));
  REFUSED(dat_evd_disable(bad));
  REFUSED(dat_evd_set_unwaitable(bad));
  REFUSED(dat_evd_clear_unwaitable(bad));
  REFUSED(dat_evd_resize(bad, 8));
  REFUSED(post_software_event(bad));
  REFUSED(dat_evd_dequeue(bad, &event));
  REFUSED(dat_evd_wait(bad, 0, 1, &event, &more));
  REFUSED(dat_evd_free(bad));
}

void check_calls(int type, DAT_HANDLE bad, Pair& pair) {
  const Side& side = pair.client;
  union {
    DAT_CR_PARAM cr;
    DAT_LMR_PARAM lmr;
    DAT_PSP_PARAM psp;
    DAT_PZ_PARAM pz;
    DAT_RMR_PARAM rmr;
    DAT_RSP_PARAM rsp;
    DAT_CNO_PARAM cno;
    DAT_SRQ_PARAM srq;
    DAT_CSP_PARAM csp;
    DAT_HANDLE handle;
    DAT_RMR_CONTEXT context;
  } out;
  const DAT_LMR_TRIPLET local = side.memory.local(0, 8);
  switch (type) {
    case DAT_HANDLE_TYPE_IA: return check_ia_calls(bad, side);
    case DAT_HANDLE_TYPE_EP: return check_ep_calls(bad, side, pair.listener.destination);
    case DAT_HANDLE_TYPE_EVD: return check_evd_calls(bad);
    case DAT_HANDLE_TYPE_CR:
      REFUSED(dat_cr_query(bad, DAT_CR_FIELD_ALL, &out.cr));
      REFUSED(accept(bad, side.ep));
      REFUSED(dat_cr_handoff(bad, pair.listener.destination.qualifier));
      return REFUSED(reject(bad));
    case DAT_HANDLE_TYPE_LMR:
      REFUSED(dat_lmr_query(bad, DAT_LMR_FIELD_ALL, &out.lmr));
      return REFUSED(dat_lmr_free(bad));
    case DAT_HANDLE_TYPE_PSP:
      REFUSED(dat_psp_query(bad, DAT_PSP_FIELD_ALL, &out.psp));
      return REFUSED(dat_psp_free(bad));
    case DAT_HANDLE_TYPE_PZ:
      REFUSED(dat_pz_query(bad, DAT_PZ_FIELD_ALL, &out.pz));
      REFUSED(dat_rmr_create(bad, &out.handle));
      REFUSED(dat_rmr_create_for_ep(bad, &out.handle));
      return REFUSED(dat_pz_free(bad));
    case DAT_HANDLE_TYPE_RMR:
      REFUSED(dat_rmr_query(bad, DAT_RMR_FIELD_ALL, &out.rmr));
      REFUSED(dat_rmr_bind(bad, side.memory.lmr, &local, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                           side.ep, cookie_of(1), DAT_COMPLETION_DEFAULT_FLAG, &out.context));
      return REFUSED(dat_rmr_free(bad));
    case DAT_HANDLE_TYPE_RSP:
      REFUSED(dat_rsp_query(bad, DAT_RSP_FIELD_ALL, &out.rsp));
      return REFUSED(dat_rsp_free(bad));
    case DAT_HANDLE_TYPE_CNO:
      REFUSED(dat_cno_query(bad, DAT_CNO_FIELD_ALL, &out.cno));
      REFUSED(dat_cno_modify_agent(bad, DAT_OS_WAIT_PROXY_AGENT{}));
      REFUSED(dat_cno_trigger(bad, &out.handle));
      REFUSED(dat_cno_wait(bad, 0, &out.handle));
      return REFUSED(dat_cno_free(bad));
    case DAT_HANDLE_TYPE_SRQ:
      REFUSED(dat_srq_query(bad, DAT_SRQ_FIELD_ALL, &out.srq));
      REFUSED(post_shared(bad, local, 1));
      REFUSED(dat_srq_resize(bad, 8));
      REFUSED(dat_srq_set_lw(bad, 0));
      return REFUSED(dat_srq_free(bad));
    default:
      REFUSED(dat_csp_query(bad, DAT_CSP_FIELD_ALL, &out.csp));
      return REFUSED(dat_csp_free(bad));
  }
}

void check_dead(int type, DAT_HANDLE dead, Pair& pair) {
  CAPTURE(type);
  check_calls(type, dead, pair);
  DAT_CONTEXT context{};
  DAT_HANDLE_TYPE reported{};
  REFUSED(dat_set_consumer_context(dead, context));
  REFUSED(dat_get_consumer_context(dead, &context));
  REFUSED(dat_get_handle_type(dead, &reported));
}

#undef REFUSED

}  // namespace

TEST_CASE_METHOD(Pair, "every object has a type and a consumer context",
                 "[handles][stock-bug-12]") {
  const auto objects = one_of_each(*this);
  DAT_CONTEXT context = cookie_of(1);
  for (int type = 0; type < kTypes; ++type) {
    if (!objects[type]) continue;
    OK(dat_get_consumer_context(objects[type], &context));
    CHECK(context.as_64 == 0);
    OK(dat_set_consumer_context(objects[type], cookie_of(~std::uint64_t{0} - type)));
  }
  for (int type = 0; type < kTypes; ++type) {
    if (!objects[type] || (type == DAT_HANDLE_TYPE_CSP && dat1_lacks("CSPs"))) continue;
    DAT_HANDLE_TYPE reported{};
    OK(dat_get_handle_type(objects[type], &reported));
    OK(dat_get_consumer_context(objects[type], &context));
    CHECK((reported == type && context.as_64 == ~std::uint64_t{0} - type));
    FAILS(dat_get_handle_type(objects[type], nullptr), DAT_INVALID_PARAMETER);
    FAILS(dat_get_consumer_context(objects[type], nullptr), DAT_INVALID_PARAMETER);
  }
}

TEST_CASE_METHOD(Pair, "a NULL handle is invalid", "[handles]") {
  for (int type = 0; type < kTypes; ++type) check_dead(type, nullptr, *this);
}

TEST_CASE_METHOD(Pair, "a handle of another type is invalid", "[handles]") {
  const auto objects = one_of_each(*this);
  for (int type = 0; type < kTypes; ++type) {
    for (int given = 0; given < kTypes; ++given) {
      CAPTURE(type, given);
      if (given != type && objects[given]) check_calls(type, objects[given], *this);
    }
  }
}

TEST_CASE_METHOD(Pair, "a freed handle is invalid, also once others have been made", "[handles]") {
  const auto objects = one_of_each(*this);
  using Free = DAT_RETURN (*)(DAT_HANDLE);
  const Free frees[kTypes] = {[](DAT_HANDLE cr) { return reject(cr); },
                              dat_ep_free,
                              dat_evd_free,
                              nullptr,
                              dat_lmr_free,
                              dat_psp_free,
                              dat_pz_free,
                              dat_rmr_free,
                              dat_rsp_free,
                              dat_cno_free,
                              dat_srq_free,
                              dat_csp_free};
  for (int type = 0; type < kTypes; ++type) {
    if (objects[type] && frees[type]) OK(frees[type](objects[type]));
  }
  one_of_each(*this);
  for (int type = 0; type < kTypes; ++type) {
    if (frees[type]) check_dead(type, objects[type], *this);
  }
}

TEST_CASE_METHOD(Pair, "the handles of a closed IA are invalid",
                 "[handles][consumers][stock-bug-13]") {
  const auto objects = one_of_each(*this);
  OK(server.close());
  for (int type = 0; type < kTypes; ++type) check_dead(type, objects[type], *this);
}

}  // namespace conformance
