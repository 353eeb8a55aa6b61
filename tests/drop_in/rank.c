/* One of two ranks of a job that knows nothing of us. Like an MPI library, it opens the first IA
 * listed or a fixed name, passes on 16 bytes of its address, and calls the address that it is
 * given.
 *
 *   rank 0|1 FOLDER [IA]
 */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "examples/common.h"

/* Both ranks listen on it, so one that is given a loopback address reaches itself. */
enum { QUALIFIER = 5000, SIZE = 300000 };

static struct { unsigned char out[SIZE], in[SIZE]; } data;

static void fill(unsigned char* bytes, unsigned rank) {
  for (unsigned i = 0; i < SIZE; ++i) bytes[i] = (unsigned char)(i * 7 + i / 251 + rank);
}

static struct sockaddr swap_addresses(const struct sockaddr* own, unsigned rank) {
  const char* const names[] = {"address0", "address1"};
  FILE* file = fopen(names[rank], "w");
  if (!file || fwrite(own, sizeof *own, 1, file) != 1 || fclose(file) != 0) err(1, "publishing");
  struct sockaddr peer;
  for (size_t got = 0; got != 1; usleep(10000)) {
    file = fopen(names[!rank], "r");
    if (!file) continue;
    got = fread(&peer, sizeof peer, 1, file);
    fclose(file);
  }
  return peer;
}

int main(int argc, char** argv) {
  if (argc < 3 || chdir(argv[2]) != 0) errx(2, "usage: rank 0|1 FOLDER [IA]");
  const unsigned rank = (unsigned)parse_number(argv[1], 0, 1);
  DAT_PROVIDER_INFO first;
  DAT_COUNT count = 0;
  CHECK(dat_registry_list_providers(1, &count, (DAT_PROVIDER_INFO*[]){&first}));
  if (count == 0) errx(1, "no IA is listed");
  char* name = argc > 3 ? argv[3] : first.ia_name;
  const struct adapter adapter = open_adapter(name);

  DAT_EVD_HANDLE requests = create_evd(adapter, 4, DAT_EVD_CR_FLAG);
  DAT_EVD_HANDLE connections = create_evd(adapter, 8, DAT_EVD_CONNECTION_FLAG);
  DAT_EVD_HANDLE transfers = create_evd(adapter, 8, DAT_EVD_DTO_FLAG);
  DAT_PSP_HANDLE psp;
  DAT_EP_HANDLE out, in;
  DAT_IA_ATTR attributes;
  CHECK(dat_psp_create(adapter.ia, QUALIFIER, requests, DAT_PSP_CONSUMER_FLAG, &psp));
  CHECK(dat_ep_create(adapter.ia, adapter.pz, transfers, transfers, connections, NULL, &out));
  CHECK(dat_ep_create(adapter.ia, adapter.pz, transfers, transfers, connections, NULL, &in));
  CHECK(dat_ia_query(adapter.ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
  const struct region region = register_memory(adapter, &data, sizeof data, LOCAL_ACCESS);
  DAT_LMR_TRIPLET piece = segment(region, data.in, SIZE);
  CHECK(dat_ep_post_recv(in, 1, &piece, COOKIE(0), DAT_COMPLETION_DEFAULT_FLAG));

  struct sockaddr peer = swap_addresses(attributes.ia_address_ptr, rank);
  CHECK(dat_ep_connect(out, &peer, QUALIFIER, CONNECT_TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT,
                       DAT_CONNECT_DEFAULT_FLAG));
  const DAT_EVENT request = await_event(requests, DAT_CONNECTION_REQUEST_EVENT);
  CHECK(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, in, 0, NULL));
  for (int i = 0; i < 2; ++i) await_event(connections, DAT_CONNECTION_EVENT_ESTABLISHED);

  fill(data.out, rank);
  piece = segment(region, data.out, SIZE);
  CHECK(dat_ep_post_send(out, 1, &piece, COOKIE(1), DAT_COMPLETION_DEFAULT_FLAG));
  for (int i = 0; i < 2; ++i) await_transfer(transfers);
  fill(data.out, !rank);
  if (memcmp(data.in, data.out, SIZE) != 0) errx(1, "the data is not the peer's");

  Dl_info library;
  if (!dladdr(dlsym(RTLD_DEFAULT, "dat_ia_close"), &library)) errx(1, "dladdr");
  printf("user %u has the peer's data, on %s of %s\n", getuid(), name, library.dli_fname);
  CHECK(dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG));
  return 0;
}
