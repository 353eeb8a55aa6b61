/* A DAT 1.2 program. It connects to itself on `soft` and makes each call that differs from 2.0. */
#include <dat/udat.h>
#include <stdlib.h>
#include <string.h>

#if DAT_VERSION_MAJOR != 1 || DAT_VERSION_MINOR != 2
#error not DAT 1.2
#endif

#define EXPECT(condition)                                   \
  if (!(condition)) {                                       \
    fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
    exit(1);                                                \
  }
#define OK(call) EXPECT((call) == DAT_SUCCESS)

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE requests, completions;
static const DAT_DTO_COOKIE cookie = {0};
static char memory[64] = "abcdefgh";
static DAT_LMR_CONTEXT local_key;

typedef struct {
  DAT_EP_HANDLE ep;
  DAT_EVD_HANDLE changes;
} Side;

static DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event;
  DAT_COUNT more;
  OK(dat_evd_wait(evd, 60000000, 1, &event, &more));
  EXPECT(event.event_number == number);
  return event.event_data;
}

static void complete(void) {
  EXPECT(await(completions, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.status ==
         DAT_DTO_SUCCESS);
}

static DAT_LMR_TRIPLET range(int offset, DAT_VLEN length) {
  const DAT_LMR_TRIPLET triplet = {local_key, 0, (DAT_VADDR)(uintptr_t)(memory + offset), length};
  return triplet;
}

static Side make_side(DAT_SRQ_HANDLE srq) {
  Side side;
  OK(dat_evd_create(ia, 8, DAT_HANDLE_NULL, DAT_EVD_CONNECTION_FLAG, &side.changes));
  OK(srq ? dat_ep_create_with_srq(ia, pz, completions, completions, side.changes, srq, NULL,
                                  &side.ep)
         : dat_ep_create(ia, pz, completions, completions, side.changes, NULL, &side.ep));
  return side;
}

/* The first request is rejected, and the second accepted. */
static void connect_sides(Side active, Side passive) {
  DAT_IA_ATTR attributes;
  DAT_EVD_HANDLE async_evd;
  DAT_CONN_QUAL qualifier;
  DAT_PSP_HANDLE psp;
  OK(dat_ia_query(ia, &async_evd, DAT_IA_ALL, &attributes, 0, NULL));
  EXPECT(attributes.max_mtu_size > 0);
  OK(dat_psp_create_any(ia, &qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp));
  for (int attempt = 0; attempt < 2; ++attempt) {
    OK(dat_ep_reset(active.ep));
    OK(dat_ep_connect(active.ep, attributes.ia_address_ptr, qualifier, DAT_TIMEOUT_INFINITE, 0,
                      NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    DAT_CR_HANDLE cr =
        await(requests, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
    OK(attempt == 0 ? dat_cr_reject(cr) : dat_cr_accept(cr, passive.ep, 0, NULL));
    await(active.changes,
          attempt == 0 ? DAT_CONNECTION_EVENT_PEER_REJECTED : DAT_CONNECTION_EVENT_ESTABLISHED);
  }
  await(passive.changes, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void send_both_ways(Side active, Side passive, DAT_SRQ_HANDLE srq) {
  DAT_LMR_TRIPLET halves[] = {range(4, 4), range(0, 4)};
  DAT_LMR_TRIPLET first = range(8, 8), second = range(16, 8), huge = range(0, 1ULL << 32);
  OK(dat_srq_post_recv(srq, 1, &first, cookie));
  OK(dat_ep_post_recv(active.ep, 1, &second, cookie, DAT_COMPLETION_DEFAULT_FLAG));
  OK(dat_ep_post_send(active.ep, 2, halves, cookie, DAT_COMPLETION_SUPPRESS_FLAG));
  complete();
  OK(dat_ep_post_send(passive.ep, 1, &first, cookie, DAT_COMPLETION_SUPPRESS_FLAG));
  complete();
  EXPECT(strcmp(memory + 16, "efghabcd") == 0);
  EXPECT(DAT_GET_TYPE(dat_ep_post_send(active.ep, 1, &huge, cookie, 0)) == DAT_LENGTH_ERROR);
}

static void use_window(Side active, Side passive) {
  DAT_LMR_TRIPLET source = range(0, 8), window = range(32, 8), sink = range(48, 8);
  DAT_RMR_TRIPLET remote = {
      .pad = 0, .target_address = window.virtual_address, .segment_length = 8};
  DAT_RMR_HANDLE rmr;
  DAT_RMR_PARAM bound;
  OK(dat_rmr_create(pz, &rmr));
  OK(dat_rmr_bind(rmr, &window, DAT_MEM_PRIV_ALL_FLAG, passive.ep, cookie,
                  DAT_COMPLETION_DEFAULT_FLAG, &remote.rmr_context));
  await(completions, DAT_RMR_BIND_COMPLETION_EVENT);
  OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &bound));
  EXPECT(memcmp(&bound.lmr_triplet, &window, sizeof window) == 0);
  OK(dat_ep_post_rdma_write(active.ep, 1, &source, cookie, &remote, DAT_COMPLETION_DEFAULT_FLAG));
  complete();
  OK(dat_lmr_sync_rdma_write(ia, &window, 1));
  OK(dat_lmr_sync_rdma_read(ia, &window, 1));
  OK(dat_ep_post_rdma_read(active.ep, 1, &sink, cookie, &remote, DAT_COMPLETION_DEFAULT_FLAG));
  complete();
  EXPECT(strcmp(memory + 48, "abcdefgh") == 0);
}

int main(void) {
  DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
  OK(dat_ia_open("soft", 8, &async_evd, &ia));
  OK(dat_pz_create(ia, &pz));
  OK(dat_evd_create(ia, 8, DAT_HANDLE_NULL, DAT_EVD_CR_FLAG, &requests));
  OK(dat_evd_create(ia, 64, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
                    &completions));

  DAT_CNO_HANDLE cno;
  DAT_CNO_PARAM cno_param;
  OK(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
  OK(dat_cno_query(cno, DAT_CNO_FIELD_AGENT, &cno_param));
  EXPECT(cno_param.agent.proxy_agent_func == NULL);

  const DAT_REGION_DESCRIPTION region = {memory};
  DAT_LMR_HANDLE lmr;
  OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG,
                    &lmr, &local_key, NULL, NULL, NULL));

  DAT_SRQ_ATTR srq_attributes = {4, 1, DAT_SRQ_LW_DEFAULT};
  DAT_SRQ_HANDLE srq;
  OK(dat_srq_create(ia, pz, &srq_attributes, &srq));
  const Side active = make_side(DAT_HANDLE_NULL), passive = make_side(srq);
  connect_sides(active, passive);
  send_both_ways(active, passive, srq);
  use_window(active, passive);
  OK(dat_ia_close(ia, DAT_CLOSE_DEFAULT));
  puts("passed");
  return 0;
}
