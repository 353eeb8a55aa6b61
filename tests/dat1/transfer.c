/* Moves checked data between two IAs, by send, write and read. It is built for each VERSION of DAT,
 * and either LINKED to that version's library or to find every call with dlsym. */
#if VERSION == 1
#include <dat/udat.h>
#define REMOTE_ADDRESS target_address
#define VA_TYPE
#else
#include <dat2/udat.h>
#define REMOTE_ADDRESS virtual_address
#define VA_TYPE DAT_VA_TYPE_VA,
#endif

#include <dlfcn.h>
#include <string.h>

#include "transfer.h"

#if LINKED
#define FIND(call) call
#else
#define FIND(call) ((__typeof__(call)*)dlsym(library, #call))
#endif
#define OK(call, ...) EXPECT(FIND(call)(__VA_ARGS__) == DAT_SUCCESS)

enum { LENGTH = 100000, PATIENCE = 60000000 };
enum { SOURCE, RECEIVED, WRITTEN, READ, AREAS };

typedef struct {
  DAT_IA_HANDLE ia;
  DAT_EVD_HANDLE events, completions;
  DAT_EP_HANDLE ep;
  DAT_LMR_CONTEXT local_key;
  DAT_RMR_CONTEXT remote_key;
  unsigned char memory[AREAS][LENGTH];
} Side;

static void* library;

static Side* open_side(char* name, unsigned seed) {
  Side* side = calloc(1, sizeof *side);
  EXPECT(side != NULL);
  for (unsigned i = 0; i < LENGTH; ++i) side->memory[SOURCE][i] = (unsigned char)(i % 251 + seed);
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
  DAT_PZ_HANDLE pz;
  DAT_LMR_HANDLE lmr;
  const DAT_REGION_DESCRIPTION region = {side->memory};
  OK(dat_ia_openv, name, 8, &async, &side->ia, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE);
  OK(dat_pz_create, side->ia, &pz);
  OK(dat_evd_create, side->ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &side->events);
  OK(dat_evd_create, side->ia, 8, NULL, DAT_EVD_DTO_FLAG, &side->completions);
  OK(dat_ep_create, side->ia, pz, side->completions, side->completions, side->events, NULL,
     &side->ep);
  OK(dat_lmr_create, side->ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof side->memory, pz,
     DAT_MEM_PRIV_ALL_FLAG, VA_TYPE(&lmr), &side->local_key, &side->remote_key, NULL, NULL);
  return side;
}

static DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event;
  DAT_COUNT more;
  OK(dat_evd_wait, evd, PATIENCE, 1, &event, &more);
  EXPECT(event.event_number == number);
  return event.event_data;
}

static void connect_sides(const Side* client, const Side* server) {
  DAT_IA_ATTR adapter;
  DAT_PROVIDER_ATTR provider;
  DAT_CONN_QUAL qualifier;
  DAT_PSP_HANDLE psp;
  OK(dat_ia_query, server->ia, NULL, DAT_IA_FIELD_ALL, &adapter, DAT_PROVIDER_FIELD_ALL, &provider);
  EXPECT(provider.dapl_version_major == VERSION);
  EXPECT(strcmp(provider.provider_specific_attr[0].name, "DAT_IB_PROVIDER_NAME") == 0);
  printf("DAT %d on %s\n", VERSION, provider.provider_specific_attr[0].value);
  OK(dat_psp_create_any, server->ia, &qualifier, server->events, DAT_PSP_CONSUMER_FLAG, &psp);
  OK(dat_ep_connect, client->ep, adapter.ia_address_ptr, qualifier, PATIENCE, 0, NULL,
     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
  const DAT_EVENT_DATA request = await(server->events, DAT_CONNECTION_REQUEST_EVENT);
  OK(dat_cr_accept, request.cr_arrival_event_data.cr_handle, server->ep, 0, NULL);
  await(client->events, DAT_CONNECTION_EVENT_ESTABLISHED);
  await(server->events, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static DAT_LMR_TRIPLET local(const Side* side, int area) {
  return (DAT_LMR_TRIPLET){.lmr_context = side->local_key,
                           .virtual_address = (uintptr_t)side->memory[area],
                           .segment_length = LENGTH};
}

static DAT_RMR_TRIPLET remote(const Side* side, int area) {
  return (DAT_RMR_TRIPLET){.rmr_context = side->remote_key,
                           .REMOTE_ADDRESS = (uintptr_t)side->memory[area],
                           .segment_length = LENGTH};
}

static DAT_DTO_COOKIE cookie(int area) { return (DAT_DTO_COOKIE){.as_64 = (DAT_UINT64)area}; }

static void complete(const Side* side, int area) {
  const DAT_DTO_COMPLETION_EVENT_DATA done =
      await(side->completions, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data;
  EXPECT(done.status == DAT_DTO_SUCCESS && done.transfered_length == LENGTH);
  EXPECT(done.ep_handle == side->ep && done.user_cookie.as_64 == cookie(area).as_64);
}

void TRANSFER(void* handle, char* name) {
  library = handle;
  Side *client = open_side(name, 1), *server = open_side(name, 2);
  connect_sides(client, server);

  DAT_LMR_TRIPLET source = local(client, SOURCE), sink = local(client, READ);
  DAT_LMR_TRIPLET received = local(server, RECEIVED);
  const DAT_RMR_TRIPLET written = remote(server, WRITTEN), fetched = remote(server, SOURCE);
  OK(dat_ep_post_recv, server->ep, 1, &received, cookie(RECEIVED), 0);
  OK(dat_ep_post_send, client->ep, 1, &source, cookie(SOURCE), 0);
  OK(dat_ep_post_rdma_write, client->ep, 1, &source, cookie(WRITTEN), &written, 0);
  OK(dat_ep_post_rdma_read, client->ep, 1, &sink, cookie(READ), &fetched, 0);
  complete(server, RECEIVED);
  complete(client, SOURCE);
  complete(client, WRITTEN);
  complete(client, READ);
  EXPECT(memcmp(server->memory[RECEIVED], client->memory[SOURCE], LENGTH) == 0);
  EXPECT(memcmp(server->memory[WRITTEN], client->memory[SOURCE], LENGTH) == 0);
  EXPECT(memcmp(client->memory[READ], server->memory[SOURCE], LENGTH) == 0);

  /* The versions number this subtype differently. */
  EXPECT(DAT_GET_SUBTYPE(FIND(dat_ia_close)(client->ia, DAT_CLOSE_GRACEFUL_FLAG)) ==
         DAT_INVALID_STATE_IA_IN_USE);
  OK(dat_ia_close, client->ia, DAT_CLOSE_ABRUPT_FLAG);
  OK(dat_ia_close, server->ia, DAT_CLOSE_ABRUPT_FLAG);
  free(client);
  free(server);
}
