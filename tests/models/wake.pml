/* Sleep and wake in dapl/providers/soft/shm: no message is left lying while its receiver sleeps.
 * The inlines have the names of the functions that they stand for. The receiver is one process,
 * because the IA's lock serialises its service thread and the threads that poll.
 */
#define STAMP 0         /* counts the slots */
#define PAYLOAD 1
#define CHANNEL_AWAKE 2 /* Side::armed, inverted so that it starts armed */
#define SESSION_AWAKE 3
#define READY 4
#define READY_GROUPS 5
#define SOCKET 6        /* it has a byte; the kernel's lock orders it as an exchange would */
#define LOCATIONS 7
#define HISTORY 12
#include "memory.pml"

#define SENDER 0
#define RECEIVER 1
#define CHANNEL 0
#define SESSION 1
#define MESSAGES 2

byte sent;

inline session_notify() {
  exchange(SENDER, READY, 1, word);
  exchange(SENDER, READY_GROUPS, 1, word);
#ifdef BROKEN_RELAXED_LOOK
  load(SENDER, SESSION_AWAKE, RELAXED, word);
#else
  load(SENDER, SESSION_AWAKE, SEQ_CST, word);
#endif
  if
  :: !word -> exchange(SENDER, SESSION_AWAKE, 1, word)
  :: else
  fi;
  if
  :: !word -> exchange(SENDER, SOCKET, 1, word)
  :: else
  fi
}

inline wire_notify() {
#ifndef BROKEN_NO_NOTIFY_FENCE
  full_fence(SENDER);
#endif
  load(SENDER, CHANNEL_AWAKE, RELAXED, word);
  if
  :: !word -> exchange(SENDER, CHANNEL_AWAKE, 1, word)
  :: else
  fi;
  if
  :: !word -> session_notify()
  :: else
  fi
}

active proctype sender() {
  byte word;
  do
  :: sent < MESSAGES ->
    store(SENDER, PAYLOAD, RELAXED, sent + 1);
    store(SENDER, STAMP, RELEASE, sent + 1);
    wire_notify();
    d_step { sent++; word = 0 }
  :: else -> break
  od
}

inline arm(source) {
  store(RECEIVER, CHANNEL_AWAKE + source, RELAXED, 0);
#ifndef BROKEN_NO_ARM_FENCE
  full_fence(RECEIVER)
#endif
}

inline disarm(source) { store(RECEIVER, CHANNEL_AWAKE + source, RELAXED, 1) }

inline wake(source) {
  is_active[source] = true;
  if
  :: leased -> disarm(source)
  :: else -> due[source] = true
  fi
}

inline channel_poll() {
  load(RECEIVER, STAMP, ACQUIRE, word);
  worked = word > consumed;
  if
  :: worked -> load(RECEIVER, PAYLOAD, RELAXED, word); consumed++; assert(word >= consumed)
  :: else
  fi
}

inline session_poll() {
  load(RECEIVER, READY_GROUPS, RELAXED, worked);
  if
  :: worked ->
    exchange(RECEIVER, READY_GROUPS, 0, word);
    load(RECEIVER, READY, SEQ_CST, word);
    if
    :: word -> exchange(RECEIVER, READY, 0, word); wake(CHANNEL)
    :: else
    fi
  :: else
  fi
}

inline poll(source) {
  if
  :: source == CHANNEL -> channel_poll()
  :: else -> session_poll()
  fi;
  word = 0
}

inline retire() {
  is_active[each] = false;
  if
  :: leased ->
    arm(each);
    poll(each);
    if
    :: worked -> wake(each)
    :: else
    fi
  :: else
  fi
}

inline begin_lease() {
  leased = true;
  for (each : CHANNEL .. SESSION) {
    if
    :: is_active[each] || due[each] -> due[each] = false; wake(each)
    :: else
    fi
  }
}

/* One visit of it. Patience and the number of finds that earns a lease are left open. */
inline drive() {
  poll(each);
  if
  :: worked && !leased -> begin_lease()
  :: !worked -> retire()
  :: skip
  fi
}

inline end_lease() {
  leased = false;
  for (each : CHANNEL .. SESSION) {
    if
    :: is_active[each] -> arm(each); poll(each); due[each] = due[each] || worked
    :: else
    fi
  }
}

inline serve_due() {
  poll(each);
  if
  :: !worked -> arm(each); poll(each); due[each] = worked
  :: else
  fi
}

inline on_socket() {
  exchange(RECEIVER, SOCKET, 0, word);
  word = 0;
  wake(SESSION)
}

#define quiet (sent == MESSAGES && !latest(SOCKET) && !due[CHANNEL] && !due[SESSION])
#define poller_finds_it (is_active[CHANNEL] || is_active[SESSION] && latest(READY_GROUPS))

active proctype receiver() {
  byte word, each, consumed;
  bool worked, leased, is_active[2], due[2];
  do
  :: if
    :: each = CHANNEL
    :: each = SESSION
    fi;
    if
    :: is_active[each] -> drive()
    :: due[each] -> serve_due()
    :: leased -> end_lease()
    :: latest(SOCKET) -> on_socket()
    :: quiet -> assert(consumed == MESSAGES || leased && poller_finds_it)
    :: skip
    fi;
    atomic { each = 0; worked = false }
  od
}
