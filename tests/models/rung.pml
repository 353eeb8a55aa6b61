/* SessionSide::rung in dapl/providers/soft/shm: the service thread passes every bit on to its group
 * before it sleeps, although bits for several groups share the summary and the socket. The inlines
 * have the names of the functions that they stand for.
 */
#define WORD 0 /* two, each with the bit of one group's bell */
#define SUMMARY 2
#define SOCKET 3 /* it has a byte; the kernel's lock orders it as an exchange would */
#define LOCATIONS 4
#define HISTORY 8
#include "memory.pml"

#define PEER 0
#define SERVICE 1

byte rung;
bool woken[2];

inline notify(group) {
#ifdef BROKEN_SUMMARY_FIRST
  exchange(PEER, SUMMARY, 1, word);
  exchange(PEER, WORD + group, 1, word);
  exchange(PEER, SOCKET, 1, word)
#else
  exchange(PEER, WORD + group, 1, word);
  exchange(PEER, SUMMARY, 1, word);
  exchange(PEER, SOCKET, 1, word)
#endif
}

active proctype peer() {
  byte word;
  do
  :: rung < 2 -> notify(rung); rung++
  :: else -> break
  od
}

inline wake_rung() {
  exchange(SERVICE, SUMMARY, 0, any);
  for (each : 0 .. 1) {
    load(SERVICE, WORD + each, SEQ_CST, word);
    if
    :: any && word -> exchange(SERVICE, WORD + each, 0, word); woken[each] = true
    :: else
    fi
  }
}

inline on_socket() {
#ifdef BROKEN_RECEIVES_LAST
  wake_rung();
  exchange(SERVICE, SOCKET, 0, word)
#else
  exchange(SERVICE, SOCKET, 0, word);
  wake_rung()
#endif
}

active proctype service() {
  byte word, any, each;
  do
  :: latest(SOCKET) -> on_socket()
  :: rung == 2 && !latest(SOCKET) -> break
  od;
  assert(woken[0] && woken[1])
}
