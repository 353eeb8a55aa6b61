/* SessionSide::copying in dapl/providers/soft/shm: the owner of a key looks only at the connections
 * whose bit is set, and clears the bits of those that idle, yet it misses no copy. The owner is one
 * process, because the IA's lock serialises the threads that revoke. It releases that lock between
 * its looks. The inlines have the names of the functions that they stand for.
 */
#define ERASED 0
#define TARGET 1
#define COPYING 2
#define REGION 3
#define LOCATIONS 4
#define HISTORY 7
#include "memory.pml"

#define COPIER 0
#define OWNER 1
#define COPIES 2
#define SWEEPS 2

bool freed;

inline ask_to_be_watched() {
  exchange(COPIER, COPYING, 1, word);
#ifndef BROKEN_NO_ASK_FENCE
  full_fence(COPIER)
#endif
}

inline hold() {
#ifdef BROKEN_EARLY_LOOK
  load(COPIER, COPYING, RELAXED, word);
#endif
  store(COPIER, TARGET, RELEASE, 1);
  full_fence(COPIER);
#ifndef BROKEN_EARLY_LOOK
  load(COPIER, COPYING, RELAXED, word);
#endif
  if
  :: !word -> ask_to_be_watched()
  :: else
  fi;
  load(COPIER, ERASED, ACQUIRE, word)
}

active proctype copier() {
  byte copies, word;
  for (copies : 1 .. COPIES) {
    hold();
    if
    :: !word -> atomic { assert(!freed); store(COPIER, REGION, RELAXED, 1) }
    :: else
    fi;
    store(COPIER, TARGET, RELEASE, 0)
  }
}

inline forget_idle_copiers() {
  exchange(OWNER, COPYING, 0, busy);
#ifndef BROKEN_NO_SWEEP_FENCE
  full_fence(OWNER);
#endif
  if
  :: busy -> load(OWNER, TARGET, ACQUIRE, busy)
  :: else
  fi;
#ifndef BROKEN_FORGETS_THE_BUSY
  if
  :: busy -> exchange(OWNER, COPYING, 1, busy)
  :: else
  fi
#endif
}

/* For this key or, on another thread, for any other. */
inline perhaps_sweep() {
  if
  :: sweeps < SWEEPS -> sweeps++; forget_idle_copiers()
  :: skip
  fi
}

inline find_copier() {
  load(OWNER, COPYING, SEQ_CST, busy);
  if
  :: busy -> load(OWNER, TARGET, ACQUIRE, busy)
  :: else
  fi
}

active proctype owner() {
  byte busy, sweeps;
  perhaps_sweep();
  store(OWNER, ERASED, RELAXED, 1);
  full_fence(OWNER);
  do
  :: perhaps_sweep();
    find_copier();
    if
    :: !busy -> break
    :: else
    fi
  od;
  atomic { freed = true; assert(seen[OWNER].at[REGION] == memory[REGION].newest) }
}
