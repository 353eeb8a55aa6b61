/* Sleep and wake in dapl/providers/soft/shm: no message is left lying while its receiver sleeps.
 * The inlines have the names of the functions that they stand for. The receiver is one process,
 * because its group's lock serialises the service thread and the threads that poll. Other groups
 * have bells of their own, and share only SessionSide::rung and the socket: see rung.pml.
 */
#define STAMP 0            /* counts the slots */
#define PAYLOAD 1
#define CONNECTION_AWAKE 2 /* Side::armed, inverted so that it starts armed */
#define BELL_AWAKE 3
#define READY 4
#define SUMMARY 5
#define RUNG 6             /* with its byte on the socket */
#define LOCATIONS 7
#define HISTORY 12
#include "memory.pml"

#define SENDER 0
#define RECEIVER 1
#define CONNECTION 0
#define BELL 1
#define MESSAGES 2

byte sent;
bool opened, has_bell;

inline ring_bell() {
  exchange(SENDER, READY, 1, word);
  exchange(SENDER, SUMMARY, 1, word);
#ifdef BROKEN_RELAXED_LOOK
  load(SENDER, BELL_AWAKE, RELAXED, word);
#else
  load(SENDER, BELL_AWAKE, SEQ_CST, word);
#endif
  if
  :: !word -> exchange(SENDER, BELL_AWAKE, 1, word)
  :: else
  fi
}

inline session_notify() {
  if
  :: has_bell -> ring_bell()
  :: else
  fi;
  if
  :: !word -> exchange(SENDER, RUNG, 1, word)
  :: else
  fi
}

inline wire_notify() {
#ifndef BROKEN_NO_NOTIFY_FENCE
  full_fence(SENDER);
#endif
  load(SENDER, CONNECTION_AWAKE, RELAXED, word);
  if
  :: !word -> exchange(SENDER, CONNECTION_AWAKE, 1, word)
  :: else
  fi;
  if
  :: !word -> session_notify()
  :: else
  fi
}

active proctype sender() {
  byte word;
  opened;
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
  store(RECEIVER, CONNECTION_AWAKE + source, RELAXED, 0);
#ifndef BROKEN_NO_ARM_FENCE
  full_fence(RECEIVER)
#endif
}

inline disarm(source) { store(RECEIVER, CONNECTION_AWAKE + source, RELAXED, 1) }

inline wake(source) {
  is_active[source] = true;
  if
  :: leased -> disarm(source)
  :: else -> due[source] = true
  fi
}

inline connection_poll() {
  load(RECEIVER, STAMP, ACQUIRE, word);
  worked = word > consumed;
  if
  :: worked -> load(RECEIVER, PAYLOAD, RELAXED, word); consumed++; assert(word >= consumed)
  :: else
  fi
}

inline bell_poll() {
  load(RECEIVER, SUMMARY, RELAXED, worked);
  if
  :: worked ->
    exchange(RECEIVER, SUMMARY, 0, word);
    load(RECEIVER, READY, SEQ_CST, word);
    if
    :: word -> exchange(RECEIVER, READY, 0, word); wake(CONNECTION)
    :: else
    fi
  :: else
  fi
}

inline poll(source) {
  if
  :: source == CONNECTION -> connection_poll()
  :: else -> bell_poll()
  fi;
  word = 0
}

inline read_letters() {
  if
  :: letter -> letter = false; wake(has_bell)
  :: else
  fi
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
  for (each : CONNECTION .. BELL) {
    if
    :: is_active[each] || due[each] -> due[each] = false; wake(each)
    :: else
    fi
  }
}

/* One visit of it. Patience and the number of finds that earns a lease are left open. */
inline drive() {
  read_letters();
  poll(each);
  if
  :: worked && !leased -> begin_lease()
  :: !worked -> retire()
  :: skip
  fi
}

inline end_lease() {
  leased = false;
#ifndef BROKEN_LETTER_LEFT
  read_letters();
#endif
  for (each : CONNECTION .. BELL) {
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

/* The letter is for the bell, or for the connection if that has none. */
inline wake_rung() {
  exchange(RECEIVER, RUNG, 0, word);
  word = 0;
  letter = true;
  scheduled = scheduled || !leased
}

#define quiet (sent == MESSAGES && !latest(RUNG) && !scheduled && !due[CONNECTION] && !due[BELL])
#define poller_finds_it (letter || is_active[CONNECTION] || is_active[BELL] && latest(SUMMARY))

active proctype receiver() {
  byte word, each, consumed;
  bool worked, leased, letter, scheduled, is_active[2], due[2];
  atomic {
    if
    :: has_bell = true
    :: skip
    fi;
    opened = true
  };
  do
  :: if
    :: each = CONNECTION
    :: each = BELL
    fi;
    if
    :: is_active[each] -> drive()
    :: due[each] -> serve_due()
    :: leased -> end_lease()
    :: latest(RUNG) -> wake_rung()
    :: scheduled -> scheduled = false; read_letters()
    :: quiet -> assert(consumed == MESSAGES || leased && poller_finds_it)
    :: skip
    fi;
    atomic { each = 0; worked = false }
  od
}
